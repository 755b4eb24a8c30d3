site_name: tightfit
site_dir: build/site
strict: true
use_directory_urls: false # So that the built pages open without a server.
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [src, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would come from another host. Pygments colours the code instead.
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Certificates: certificates.md
  - Coming from:
      - scikit-learn: from-scikit-learn.md
      - glmnet: from-glmnet.md
      - POT: from-pot.md
  - Regression:
      - lasso.md
      - least-squares.md
      - glm.md
      - noise-models.md
      - nonconvex.md
      - subsets.md
  - Classification:
      - svm.md
      - separators.md
      - text.md
  - Other families:
      - graphs.md
      - ratings.md
      - design.md
      - detectors.md
      - transport.md
      - images.md
  - Files and commands:
      - command-line.md
      - files.md
      - model-file.md
      - reports.md
      - clusters.md
  - Reference:
      - reference/common.md
      - reference/regression.md
      - reference/classification.md
      - reference/graphs.md
      - reference/ratings.md
      - reference/design.md
      - reference/transport.md
      - reference/commands.md
  - The project:
      - benchmarks.md
      - examples.md
      - CONTRIBUTING.md
      - CHANGELOG.md

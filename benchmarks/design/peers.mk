R_algdesign := r-algdesign r-cluster
PEERS_design := .bench/algdesign/r-ready

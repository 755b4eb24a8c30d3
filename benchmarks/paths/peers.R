# glmnet's path: Rscript peers.R FOLDER FAMILY. exchange.py describes the folder.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(inside(name), "double", file.size(inside(name)) / 8)
integers <- function(name) readBin(inside(name), "integer", file.size(inside(name)) / 4)

shape <- integers("shape")
folds <- shape[3]
y <- doubles("y")
alphas <- doubles("alphas")
X <- if (file.exists(inside("indptr"))) {
  Matrix::sparseMatrix(
    i = integers("indices"), p = integers("indptr"), x = doubles("values"),
    dims = shape[1:2], index1 = FALSE
  )
} else {
  matrix(doubles("values"), shape[1], shape[2])
}

glmnet.control(fdev = 0, devmax = 1)  # Follow the path to its end.
if (folds > 0) doParallel::registerDoParallel(cores = parallel::detectCores())
# glmnet's own rule picks covariance updates below 500 columns.
solve <- function(fit, alphas, ...) {
  control <- list(thresh = request[1], maxit = 1e8)
  fit(X, y, family = arguments[2], lambda = alphas, standardize = FALSE, control = control, ...)
}
run <- function() {
  if (folds == 0) return(solve(glmnet, alphas))
  foldid <- ceiling(seq_along(y) * folds / length(y))
  solve(cv.glmnet, alphas, foldid = foldid, parallel = TRUE)$glmnet.fit
}

request <- c(1e-2, 0)
invisible(solve(glmnet, head(alphas, 3)))
cat("ready\n")
input <- file("stdin", "r")
while (length(line <- readLines(input, 1)) > 0) {
  request <- as.numeric(strsplit(line, " ")[[1]])
  times <- c()
  while (length(times) == 0 || sum(times) < request[2]) {
    start <- Sys.time()
    path <- run()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  terms <- coef(path)
  if (is.list(terms)) terms <- do.call(rbind, terms)
  writeBin(as.vector(as.matrix(terms)), inside("coefs"))
  cat(min(times), "\n")
}

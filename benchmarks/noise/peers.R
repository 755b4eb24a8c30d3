# quantreg: Rscript peers.R FOLDER QUANTILE ALPHA SECONDS METHOD ...
# paths/exchange.py describes the folder, whose alphas are here any weights of the rows.
# It gets a file for each method, with the least time, the intercept and the coefficients.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(inside(name), "double", file.size(inside(name)) / 8)
integers <- function(name) readBin(inside(name), "integer", file.size(inside(name)) / 4)

shape <- integers("shape")
y <- doubles("y")
tau <- as.numeric(arguments[2])
if (file.exists(inside("indptr"))) {
  X <- as.matrix.csr(new("matrix.csc",
    ra = c(rep(1, shape[1]), doubles("values")), ja = c(seq_len(shape[1]), integers("indices") + 1L),
    ia = c(1L, integers("indptr") + shape[1] + 1L), dimension = shape[1:2] + 0:1
  ))
} else {
  X <- cbind(1, matrix(doubles("values"), shape[1], shape[2]))
}
if (length(weights <- doubles("alphas"))) {
  X <- X * weights
  y <- y * weights
}
positive <- cbind(0, diag(shape[2]))
lambda <- c(0, rep(2 * shape[1] * as.numeric(arguments[3]), shape[2]))

set.seed(1)  # pfn draws a random sample, so the least of many times is its best luck.
for (method in arguments[-(1:4)]) {
  fit <- get(paste0("rq.fit.", method))
  run <- switch(method,
    lasso = function() fit(X, y, tau = tau, lambda = lambda),
    sfn = function() fit(X, y, tau = tau, control = list(tmpmax = shape[2]^2 + 1000)),
    fnc = function() fit(X, y, positive, numeric(shape[2]), tau = tau),
    function() fit(X, y, tau = tau)
  )
  times <- c()
  suppressWarnings(while (sum(times) < as.numeric(arguments[4]) || length(times) + sum(times) < 2) {
    start <- Sys.time()
    answer <- run()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  })
  writeBin(c(min(times), as.vector(answer$coefficients)), inside(method))
}

# glassoFast on one alpha or a path: Rscript peers.R FOLDER THRESHOLD SECONDS START DIAGONAL.
# The folder holds raw doubles: the size, the alphas, and matrices S, of which the first one's answers
# are written. START is cold or warm; DIAGONAL is 1 to penalise the diagonal.
library(glassoFast)
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(inside(name), "double", file.size(inside(name)) / 8)

d <- doubles("size")
values <- matrix(doubles("S"), d * d)
matrices <- lapply(seq_len(ncol(values)), function(k) matrix(values[, k], d, d))
threshold <- as.numeric(arguments[2])
penalties <- lapply(doubles("alphas"), function(alpha) {
  rho <- matrix(alpha, d, d)
  if (arguments[5] == "0") diag(rho) <- 0
  rho
})

run <- function(S) {
  fit <- NULL
  lapply(penalties, function(rho) {
    fit <<- if (is.null(fit) || arguments[4] == "cold") {
      glassoFast(S, rho, thr = threshold)
    } else {
      glassoFast(S, rho, thr = threshold, start = "warm", w.init = fit$w, wi.init = fit$wi)
    }
    fit$wi
  })
}

invisible(glassoFast(diag(5), 0.1))
times <- c()
while (length(times) == 0 || sum(times) < as.numeric(arguments[3])) {
  start <- Sys.time()
  precisions <- lapply(matrices, run)[[1]]
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(unlist(precisions), inside("precisions"))
writeBin(min(times), inside("seconds"))

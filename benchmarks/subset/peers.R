# leaps's exhaustive search: Rscript peers.R FOLDER K SECONDS. exchange.py describes the folder.
library(leaps)
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(inside(name), "double", file.size(inside(name)) / 8)

y <- doubles("y")
X <- matrix(doubles("values"), length(y))
colnames(X) <- paste0("x", seq_len(ncol(X)))
k <- as.integer(arguments[2])
run <- function(size) regsubsets(X, y, nvmax = size, method = "exhaustive", really.big = TRUE)

invisible(run(2))
times <- c()
while (length(times) == 0 || sum(times) < as.numeric(arguments[3])) {
  start <- Sys.time()
  search <- run(k)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(as.numeric(summary(search)$which[k, colnames(X)]), inside("coefs"))
writeBin(min(times), inside("seconds"))

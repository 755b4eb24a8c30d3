# quantreg: Rscript peers.R FOLDER QUANTILE SECONDS METHOD. paths/exchange.py describes the folder.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(inside(name), "double", file.size(inside(name)) / 8)

shape <- readBin(inside("shape"), "integer", 2)
X <- cbind(matrix(doubles("values"), shape[1], shape[2]), 1)
y <- doubles("y")
fit <- get(paste0("rq.fit.", arguments[4]))
run <- function() suppressWarnings(fit(X, y, tau = as.numeric(arguments[2])))

# pfn draws a random sample, so the least of many times is its best luck.
set.seed(1)
times <- c()
while (length(times) < 2 || sum(times) < as.numeric(arguments[3])) {
  start <- Sys.time()
  answer <- run()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(as.vector(answer$coefficients), inside("coefs"))
writeBin(min(times), inside("seconds"))

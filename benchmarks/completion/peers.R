# softImpute and LIBMF: Rscript peers.R FOLDER PEER. It works as peers.py does, but a line of
# options is words in order.
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
cells <- function(name) {
  matrix(readBin(inside(name), "integer", file.size(inside(name)) / 4), ncol = 2, byrow = TRUE)
}
pairs <- cells("pairs")
values <- readBin(inside("values"), "double", nrow(pairs))

soft_impute <- function(options) {  # type, lambda, rank.max, thresh
  suppressMessages(library(softImpute))
  x <- Incomplete(pairs[, 1] + 1, pairs[, 2] + 1, values)
  if (length(values) > 0.2 * prod(dim(x))) {  # Its dense form is then the faster.
    x <- matrix(NA, nrow(x), ncol(x))
    x[pairs + 1] <- values
  }
  numbers <- as.numeric(options[-1])
  start <- Sys.time()
  fit <- softImpute(x, numbers[2], numbers[1], options[1], thresh = numbers[3], maxit = 1e5)
  list(Sys.time() - start, c(sum(fit$d), impute(fit, pairs[, 1] + 1, pairs[, 2] + 1)))
}

libmf <- function(options) {  # dim, l2 cost, lrate, niter. It has no mean, so that is taken off.
  suppressMessages(library(recosystem))
  numbers <- as.numeric(options)
  held <- cells("held")
  model <- Reco()
  train <- data_memory(pairs[, 1], pairs[, 2], values - mean(values))
  settings <- list(
    dim = numbers[1], costp_l2 = numbers[2], costq_l2 = numbers[2], lrate = numbers[3],
    niter = numbers[4], nthread = parallel::detectCores(), verbose = FALSE
  )
  start <- Sys.time()
  model$train(train, opts = settings)
  seconds <- Sys.time() - start
  list(seconds, mean(values) + model$predict(data_memory(held[, 1], held[, 2]), out_memory()))
}

peer <- list(softImpute = soft_impute, LIBMF = libmf)[[arguments[2]]]
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  set.seed(0)
  found <- peer(strsplit(line, " ")[[1]])
  writeBin(as.numeric(found[[2]]), inside("answer"))
  cat(as.numeric(found[[1]], units = "secs"), "\n")
  flush(stdout())
}

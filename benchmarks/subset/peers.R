# leaps's exhaustive search: Rscript peers.R FOLDER K SECONDS. K is a number, "bic" or "cv".
# paths/exchange.py describes the folder. It gets a file with the least time and then the subset.
library(leaps)
arguments <- commandArgs(trailingOnly = TRUE)
inside <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(inside(name), "double", file.size(inside(name)) / 8)

y <- doubles("y")
X <- matrix(doubles("values"), length(y))
colnames(X) <- paste0("x", seq_len(ncol(X)))
search <- function(size, X, y) regsubsets(X, y, nvmax = size, really.big = TRUE)
held_out <- function(test) {
  found <- search(ncol(X), X[!test, ], y[!test])
  sapply(coef(found, seq_len(ncol(X))), function(terms) {
    mean((y[test] - terms[1] - X[test, names(terms)[-1], drop = FALSE] %*% terms[-1])^2)
  })
}
run <- switch(arguments[2],
  bic = function() list(found <- search(ncol(X), X, y), which.min(summary(found, matrix = FALSE)$bic)),
  cv = function() {
    fold <- ceiling(seq_along(y) * 5 / length(y))
    k <- which.min(rowMeans(sapply(1:5, function(each) held_out(fold == each))))
    list(search(k, X, y), k)
  },
  function() list(search(size, X, y), size)
)
size <- suppressWarnings(as.integer(arguments[2]))

invisible(search(2, X, y))
times <- c()
while (sum(times) < as.numeric(arguments[3])) {
  start <- Sys.time()
  answer <- run()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), summary(answer[[1]])$which[answer[[2]], colnames(X)]), inside("answer"))

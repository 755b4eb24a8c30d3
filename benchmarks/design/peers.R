# Rscript peers.R FOLDER TERMS RUNS EFFORT SEED CRITERION reads a matrix from FOLDER/matrix, and
# prints its seconds and then an amount for each row. With RUNS, EFFORT is AlgDesign's restarts, and
# without, its iterations for weights. The CRITERION "hull" is an ellipsoid to 10^-EFFORT.
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.integer(arguments[2:5])
path <- file.path(arguments[1], "matrix")
V <- as.data.frame(matrix(readBin(path, "double", file.size(path) / 8), ncol = numbers[1]))
criterion <- arguments[6]

solve <- function(V, runs, effort) {
  if (criterion == "hull") {
    found <- cluster::ellipsoidhull(as.matrix(V), 10^-effort, maxit = 1e8, ret.pr = TRUE)
    return(found$pr)
  }
  if (runs) {
    search <- function(...) {
      AlgDesign::optFederov(~ . - 1, V, runs, criterion = criterion, nRepeats = effort, ...)
    }
    # Where its random starts are all singular, it can build regular ones.
    found <- tryCatch(search(), error = function(singular) search(nullify = 2))
    return(tabulate(found$rows, nrow(V)))
  }
  found <- AlgDesign::optFederov(
    ~ . - 1, V, approximate = TRUE, criterion = criterion, maxIteration = effort
  )
  replace(numeric(nrow(V)), found$rows, found$design$Proportion)
}

for (warming in 1:3) solve(data.frame(a = c(1, 1, 2, 4), b = c(0, 1, 3, 1)), min(numbers[2], 3), 2)
times <- c()
while (sum(times) < 0.1) {
  set.seed(numbers[4])
  start <- Sys.time()
  amounts <- solve(V, numbers[2], numbers[3])
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf("%.17g", c(min(times), amounts)), "\n")

# AlgDesign's exchange: Rscript peers.R FOLDER TERMS RUNS RESTARTS SEED CRITERION.
# It reads the model matrix from FOLDER/matrix, and prints its seconds and the chosen rows.
suppressMessages(library(AlgDesign))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.integer(arguments[2:5])
path <- file.path(arguments[1], "matrix")
V <- as.data.frame(matrix(readBin(path, "double", file.size(path) / 8), ncol = numbers[1]))

set.seed(numbers[4])
start <- Sys.time()
found <- optFederov(~ . - 1, V, nTrials = numbers[2], nRepeats = numbers[3], criterion = arguments[6])
cat(as.numeric(Sys.time() - start, units = "secs"), found$rows - 1, "\n")

# Times R's survival and glmnet on the data that measuring.py wrote, and prints seconds.
arguments <- commandArgs(trailingOnly = TRUE)
data <- as.matrix(read.csv(arguments[2]))
outcome <- survival::Surv(data[, 1], data[, 2])
genes <- data[, -(1:3)]
work <- switch(arguments[1],
  # concordancefit is the fastest way in: it skips the formula interface.
  concordance = function() for (gene in seq_len(ncol(genes))) survival::concordancefit(outcome, genes[, gene]),
  glmnet = function() glmnet::cv.glmnet(genes, outcome, family = "cox", alpha = 0, foldid = data[, 3])
)
invisible(loadNamespace(if (arguments[1] == "glmnet") "glmnet" else "survival"))
cat(system.time(work())[["elapsed"]])

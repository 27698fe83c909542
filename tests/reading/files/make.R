# Saves the cohort of examples.py in R's own formats. Run it in this folder: Rscript make.R
samples <- paste0("P", 1:5)
genes <- c("TP53", "EGFR", "MYC", "ESR1", "KIT", "MKI67")
expr <- matrix(c(
  3.625, 3.25, 3, 2.5, 2.5,
  4, 4.125, 4, 4.25, 5.625,
  7.25, 7.75, 7, 7.125, 7.875,
  9.375, 9.25, 9, 9, 9.75,
  10.5, 11.625, 11.25, 10, 10.75,
  13.625, 13, 12, 13.5, 13.375
), nrow = 5, dimnames = list(samples, genes))
days <- c(12.5, 30, 7.25, 48, 3)
status <- c(1, 0, 1, 0, 1)
clinical <- data.frame(days, status = factor(status, labels = c("alive", "dead")), row.names = samples)

saveRDS(t(expr), "matrix.rds")
saveRDS(as.data.frame(t(expr)), "frame.rds", compress = "xz")
saveRDS(clinical, "clinical.rds")
save(expr, days, status, file = "vectors.RData")
save(expr, clinical, file = "frames.RData", compress = "bzip2")
saveRDS(list(expr = t(expr), days = rev(setNames(days, samples)), status = status == 1), "list.rds")

counts <- matrix(c(1L, NA, 3L, 4L), nrow = 2, dimnames = list(genes[1:2], samples[1:2]))
saveRDS(counts, "gap.rds")

saveRDS(list(expr = expr, days = setNames(days, c("P3", "P2", "P1", "P4", "typo")), status = status), "misnamed.rds")

# Bioconductor's containers, and columns of the classes Surv and Date.
suppressMessages({library(Biobase); library(SummarizedExperiment); library(survival)})
saveRDS(ExpressionSet(t(expr), AnnotatedDataFrame(clinical)), "expression-set.rds")
assays <- list(counts = round(t(expr) * 100), tpm = t(expr))
saveRDS(SummarizedExperiment(assays, colData = clinical), "summarized-experiment.rds")
ranges <- GRanges("chr1", IRanges(1:6, width = 5))
ranged <- SummarizedExperiment(list(t(expr)), rowRanges = setNames(ranges, genes), colData = DataFrame(row.names = samples))
ranged$os_days <- Surv(days, status)
save(ranged, file = "ranged.RData")
with_surv <- data.frame(age = 61:65, row.names = samples)
with_surv$y <- Surv(days, status)
saveRDS(with_surv, "clinical-surv.rds")
start <- as.Date("2015-03-01") + 0:4
dated <- data.frame(
  diagnosis_date = start, last_contact = as.POSIXct(start + c(1, 300, 2, 480, 3), tz = "UTC"),
  death_date = start + c(125, NA, 72, NA, 30), row.names = samples
)
saveRDS(dated, "clinical-dates.rds")

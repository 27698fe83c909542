# Pools validation.csv as a report's methods describe it, and writes pooled.csv.
# Run in this folder with `Rscript pool.R`. The cohorts in validation.csv are simulated.
suppressMessages(library(metafor))

pool <- function(rows) {
  in_turn <- rows$role == "held out in turn" & sum(rows$role == "held out in turn") > 1
  k <- nrow(rows)
  twice <- function(w, s) sum((w / sum(w) * s)[in_turn]^2)
  ends <- function(mean, variance, df) mean + c(-1, 1) * qt(0.975, df) * sqrt(variance)
  by_size <- function(y, s) {
    list(mean = weighted.mean(y, rows$n), variance = sum((rows$n / sum(rows$n) * s)^2) + twice(rows$n, s))
  }
  random <- function(y, s) {
    fit <- rma(y, sei = s, test = "adhoc", control = list(threshold = 1e-12, maxiter = 1e4, stepadj = 0.5))
    list(mean = coef(fit)[[1]], variance = fit$se^2 + twice(1 / (s^2 + fit$tau2), s), tau2 = fit$tau2)
  }
  mixture <- function(y, s) {
    q <- function(tau2) sum((y - weighted.mean(y, 1 / (s^2 + tau2)))^2 / (s^2 + tau2))
    normals <- sapply(qchisq((1:200 - 0.5) / 200, k - 1), function(target) {
      tau2 <- if (q(0) <= target) 0 else uniroot(function(x) q(x) - target, c(0, 1e6), tol = 1e-13)$root
      w <- 1 / (s^2 + tau2)
      c(weighted.mean(y, w), sqrt(tau2 + 1 / sum(w) + twice(w, s)))
    })
    sapply(c(0.025, 0.975), function(p) {
      uniroot(function(x) mean(pnorm(x, normals[1, ], normals[2, ])) - p, c(-100, 100), tol = 1e-12)$root
    })
  }

  df <- sum(rows$events) - k
  mean_c <- by_size(rows$c_index, rows$c_index_se)
  c_index <- plogis(ends(qlogis(mean_c$mean), mean_c$variance / (mean_c$mean * (1 - mean_c$mean))^2, df))
  difference <- by_size(rows$difference, rows$difference_se)
  y <- qlogis(rows$c_index)
  s <- rows$c_index_se / (rows$c_index * (1 - rows$c_index))
  logits <- random(y, s)
  ratio <- random(rows$log_hazard_ratio, rows$log_hazard_ratio_se)
  w <- rows$log_hazard_ratio_se^-2
  intervals <- list(
    c_index = c_index,
    difference = ends(difference$mean, difference$variance, df),
    random_effects = plogis(ends(logits$mean, logits$variance, k - 1)),
    prediction = range(c_index, plogis(c(ends(logits$mean, logits$variance + logits$tau2, k - 1), mixture(y, s)))),
    hazard_ratio = exp(ends(ratio$mean, ratio$variance, k - 1)),
    fixed_hazard_ratio = exp(ends(weighted.mean(rows$log_hazard_ratio, w), 1 / sum(w) + twice(w, w^-0.5), Inf))
  )
  values <- setNames(unlist(intervals), paste0(rep(names(intervals), each = 2), c("_low", "_high")))
  data.frame(method = rows$method[1], t(values))
}

validation <- read.csv("validation.csv")
methods <- split(validation, factor(validation$method, unique(validation$method)))
write.csv(do.call(rbind, lapply(methods, pool)), "pooled.csv", row.names = FALSE, na = "")

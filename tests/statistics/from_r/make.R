# Writes answers.json: simulated data, and what R's survival and metafor make of them.
# Run in this folder with `Rscript make.R`.
library(survival)
suppressMessages(library(metafor))
set.seed(1)

survival_case <- function(patients, tied, strata, crossing) {
  age <- round(rnorm(patients, 60, 10))
  score <- round(rnorm(patients) + (age - 60) / 15, 1)
  grade <- rbinom(patients, 1, 0.3)
  shape <- if (crossing) ifelse(score > 0, 0.7, 2) else 1
  failure <- rweibull(patients, shape, 5 / exp(0.5 * score + 0.03 * (age - 60) + grade))
  censoring <- rexp(patients, 1 / 7)
  time <- pmin(failure, censoring)
  time <- if (tied) ceiling(time) else round(time, 4)
  event <- as.integer(failure <= censoring)
  stratum <- sample(strata, patients, replace = TRUE)
  fit <- coxph(Surv(time, event) ~ age + grade + score + strata(stratum), eps = 1e-11, toler.chol = 1e-13)
  concordance_of <- function(...) concordance(Surv(time, event) ~ score + strata(stratum), reverse = TRUE, ...)
  horizons <- c(2, 3.5)
  curve <- summary(survfit(Surv(time, event) ~ 1, conf.type = "log-log"), times = 1:4)
  list(
    time = time, event = event, stratum = stratum, terms = rbind(age, grade, score),
    coefficients = unname(coef(fit)), standard_errors = sqrt(unname(diag(vcov(fit)))),
    proportional_hazards_p = unname(cox.zph(fit)$table[1:3, "p"]),
    c_index = concordance_of()$concordance, c_index_se = sqrt(concordance_of()$var[1]),
    horizons = horizons,
    uno_c = sapply(horizons, function(horizon) concordance_of(timewt = "n/G2", ymax = horizon)$concordance),
    curve = curve[c("time", "surv", "lower", "upper")]
  )
}

# The mixture that fedsurv_common.statistics.pooling.prediction_interval describes.
mixture_interval <- function(y, se) {
  q <- function(tau2) sum((y - weighted.mean(y, 1 / (se^2 + tau2)))^2 / (se^2 + tau2))
  tau2 <- sapply(qchisq((1:200 - 0.5) / 200, length(y) - 1), function(target) {
    if (q(0) <= target) 0 else uniroot(function(tau2) q(tau2) - target, c(0, 1e6), tol = 1e-13)$root
  })
  means <- sapply(tau2, function(each) weighted.mean(y, 1 / (se^2 + each)))
  deviations <- sapply(tau2, function(each) sqrt(each + 1 / sum(1 / (se^2 + each))))
  sapply(c(0.025, 0.975), function(p) {
    uniroot(function(x) mean(pnorm(x, means, deviations)) - p, c(-100, 100), tol = 1e-12)$root
  })
}

pooling_case <- function(y, se) {
  random <- rma(y, sei = se, test = "adhoc", control = list(threshold = 1e-12, maxiter = 1e4, stepadj = 0.5))
  fixed <- rma(y, sei = se, method = "EE")
  usual <- predict(random)
  list(
    values = y, standard_errors = se, fixed = c(fixed$ci.lb, fixed$ci.ub), random = c(random$ci.lb, random$ci.ub),
    p = random$pval, tau_squared = random$tau2, i_squared = random$I2,
    prediction = range(usual$pi.lb, usual$pi.ub, mixture_interval(y, se))
  )
}

designs <- expand.grid(tied = c(FALSE, TRUE), strata = c(1, 3), crossing = c(FALSE, TRUE))
sizes <- expand.grid(cohorts = c(2, 3, 5, 9), tau = c(0, 0.1, 0.4))
answers <- list(
  versions = sapply(c("survival", "metafor"), function(name) paste(name, packageVersion(name))),
  survival = unname(Map(survival_case, 80, designs$tied, designs$strata, designs$crossing)),
  pooling = c(
    list(pooling_case(c(0.5370, 0.5374), c(0.23, 0.33))),  # Two cohorts that agree by luck.
    Map(function(cohorts, tau) {
      se <- round(runif(cohorts, 0.07, 0.3), 3)
      pooling_case(round(rnorm(cohorts, 0.4, sqrt(se^2 + tau^2)), 3), se)
    }, sizes$cohorts, sizes$tau)
  )
)
jsonlite::write_json(answers, "answers.json", digits = 10, auto_unbox = TRUE)

# Simulates four cohorts, and stores what R says of their pooled rows. Run it in this folder:
#   Rscript make.R
suppressPackageStartupMessages({
  library(survival); library(riskRegression); library(cmprsk); library(metafor); library(prodlim)
})
set.seed(17)
horizon <- 36
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 50)

simulate <- function(cohort, n, baseline) {
  rows <- data.frame(
    cohort, age = round(rnorm(n, 60, 10)), place = sample(n),
    type = sample(c("ductal", "lobular", "mixed"), n, TRUE, c(0.5, 0.3, 0.2))
  )
  risk <- exp(0.03 * (rows$age - 60) + 0.6 * (rows$type == "mixed") + 0.6 * qnorm((rows$place - 0.5) / n))
  ends <- cbind(runif(n, 5, 110), rexp(n, baseline * risk), rexp(n, 0.006 * exp(0.05 * (rows$age - 60))))
  # Whole months, so that events, other deaths and censorings tie, also at the horizon.
  rows$months <- ceiling(apply(ends, 1, min))
  rows$cause <- apply(ends, 1, which.min) - 1
  rows$age[sample(n, 7)] <- NA
  rows$type[sample(n, 6)] <- NA
  rows
}
patients <- rbind(
  simulate("a", 120, 0.008), simulate("b", 90, 0.02), simulate("c", 140, 0.012), simulate("d", 100, 0.014)
)
patients$type[patients$cohort == "d"] <- NA
write.csv(patients, "patients.csv", row.names = FALSE, na = "", quote = FALSE)

# A term is centred on the consortium's mean. A gap takes its cohort's mean, or else the consortium's.
term <- function(values) {
  values <- values - mean(values, na.rm = TRUE)
  own <- ave(values, patients$cohort, FUN = function(x) mean(x, na.rm = TRUE))
  ifelse(is.na(values), ifelse(is.nan(own), 0, own), values)
}
rows <- with(patients, data.frame(
  cohort, months, cause, type, years = age,
  age = term(age), lobular = term(type == "lobular"), mixed = term(type == "mixed"),
  genes = ave(place, cohort, FUN = function(x) qnorm((rank(x) - 0.5) / length(x)))
))

# Each cohort's rows with its own censoring weights. With no competing death, these are the rows themselves.
expanded <- function(rows) {
  do.call(rbind, lapply(split(rows, rows$cohort), function(own) {
    if (!any(own$cause == 2)) return(cbind(own, fgstart = 0, fgstop = own$months, fgstatus = own$cause, fgwt = 1))
    own$kept <- own$months
    finegray(Surv(kept, factor(cause, 0:2)) ~ ., own, etype = "1")
  }))
}
regress <- function(terms, rows) {
  data <- expanded(rows)
  formula <- reformulate(terms, quote(Surv(fgstart, fgstop, fgstatus)), env = environment())
  coxph(formula, data, weights = fgwt, robust = FALSE, control = tight, model = TRUE)
}

# The log cumulative hazard at the horizon for a predictor of zero, and its variance with that held fixed.
baseline <- function(rows, predictor) {
  rows$predictor <- predictor
  fit <- coxph(
    Surv(fgstart, fgstop, fgstatus) ~ predictor, expanded(rows),
    weights = fgwt, robust = FALSE, init = 1, iter.max = 0, model = TRUE
  )
  fit$var[] <- 0
  curve <- survfit(fit, data.frame(predictor = 0))
  last <- max(which(curve$time <= horizon))
  c(log(curve$cumhaz[last]), (curve$std.err[last] / curve$cumhaz[last])^2)
}
pooled_baseline <- function(rows, coefficients) {
  each <- sapply(split(rows, rows$cohort), function(own) baseline(own, predictor(own, coefficients)))
  rma(each[1, ], each[2, ], method = "REML", control = list(threshold = 1e-12, maxiter = 1000))
}
predictor <- function(rows, coefficients) drop(as.matrix(rows[names(coefficients)]) %*% coefficients)
incidence <- function(rows) timepoints(cuminc(rows$months, rows$cause), horizon)$est["1 1", 1]

held_out <- function(rows, cohort, terms) {
  others <- rows[rows$cohort != cohort, ]
  own <- rows[rows$cohort == cohort, ]
  coefficients <- coef(regress(c(terms, "strata(cohort)"), others))
  own$lp <- predictor(own, coefficients)
  risks <- list(
    transported = 1 - exp(-exp(drop(pooled_baseline(others, coefficients)$beta) + own$lp)),
    updated = 1 - exp(-exp(baseline(own, own$lp)[1] + own$lp))
  )
  scored <- Score(risks, Hist(months, cause) ~ 1, own, times = horizon, cause = 1, conservative = TRUE)
  short <- transform(own, cause = cause * (months <= horizon), months = pmin(months, horizon))
  slope <- regress("lp", short)
  concordance <- concordance(Surv(months, cause == 1) ~ lp, own, reverse = TRUE)
  treated <- own[risks$transported >= 0.3, ]
  their_risk <- incidence(treated)
  list(
    c_index = concordance$concordance, c_index_se = sqrt(concordance$var),
    observed = incidence(own),
    observed_se = summary(survfit(Surv(months, factor(cause, 0:2)) ~ 1, own), horizon)$std.err[, 2],
    expected = sapply(risks, mean, simplify = FALSE),
    null_brier = scored$Brier$score$Brier[1],
    brier = list(transported = scored$Brier$score$Brier[2], updated = scored$Brier$score$Brier[3]),
    auc = scored$AUC$score$AUC[1], slope = unname(coef(slope)), slope_se = sqrt(slope$var[1]),
    net_benefit_at_30 = nrow(treated) / nrow(own) * (their_risk - (1 - their_risk) * 0.3 / 0.7)
  )
}

study <- function(rows) {
  models <- list(clinical = c("age", "lobular", "mixed"), combined = c("age", "lobular", "mixed", "genes"))
  lapply(models, function(terms) {
    fit <- regress(c(terms, "strata(cohort)"), rows)
    pooled <- pooled_baseline(rows, coef(fit))
    list(
      coefficients = unname(coef(fit)), standard_errors = sqrt(diag(fit$var)),
      log_baseline = drop(pooled$beta), between_cohorts = pooled$tau2,
      held_out = sapply(unique(rows$cohort), held_out, rows = rows, terms = terms, simplify = FALSE)
    )
  })
}
overall <- transform(rows, cause = as.integer(cause > 0))

by_type <- do.call(rbind, lapply(split(overall, ~ cohort + type, drop = TRUE), function(own) {
  fit <- coxph(Surv(months, cause) ~ genes, own, control = tight)
  data.frame(
    cohort = own$cohort[1], level = own$type[1], log_hazard_ratio = coef(fit), variance = fit$var[1],
    c_index = concordance(Surv(months, cause) ~ genes, own, reverse = TRUE)$concordance
  )
}))
interaction <- rma(log_hazard_ratio, variance, mods = ~ cohort + level, data = by_type, method = "FE", btt = "level")

# Fine and Gray's own code, which handles ties otherwise, on one cohort whose times are made distinct.
untied <- transform(rows[rows$cohort == "a", ], months = months + seq_along(months) / 1000)
original <- crr(untied$months, untied$cause, untied$genes, gtol = 1e-12, maxiter = 50)
at_zero <- predict(original, 0)

answers <- list(
  OS = study(overall), DSS = study(rows), subgroups = by_type, interaction_p = interaction$QMp,
  follow_up = sapply(split(overall, overall$cohort), function(own) {
    unname(quantile(survfit(Surv(months, cause == 0) ~ 1, own), 0.5)$quantile)
  }, simplify = FALSE),
  crr = list(coefficient = unname(original$coef), risk_at_zero = max(at_zero[at_zero[, 1] <= horizon, 2]))
)
jsonlite::write_json(answers, "answers.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)

# The peer of benchmarks/risk_speed.py: the same models and checks, on the pooled rows.
# Prints the least CPU seconds of three runs, and the combined model's held-out Brier scores.
suppressPackageStartupMessages({
  library(survival)
  library(riskRegression)
  library(prodlim)
})
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
horizon <- as.numeric(arguments[2])
variables <- setdiff(names(rows), c("cohort", "time", "cause", "genes"))

# Fine and Gray's weights are made once for each cohort. With no competing death there are none.
expanded <- function(own) {
  if (!any(own$cause == 2)) return(cbind(own, fgstart = 0, fgstop = own$time, fgstatus = own$cause, fgwt = 1))
  finegray(Surv(time, factor(cause, 0:2)) ~ ., own, etype = "1")
}
regress <- function(terms, data, ...) {
  response <- if (all(data$fgstart == 0)) quote(Surv(fgstop, fgstatus)) else quote(Surv(fgstart, fgstop, fgstatus))
  coxph(reformulate(terms, response, env = environment()), data, weights = fgwt, robust = FALSE, model = TRUE, ...)
}
log_baselines <- function(fit) {
  hazards <- basehaz(fit, centered = FALSE)
  hazards <- hazards[hazards$time <= horizon, ]
  log(if (is.null(hazards$strata)) max(hazards$hazard) else tapply(hazards$hazard, hazards$strata, max))
}

held_out <- function(name, terms, long) {
  fit <- regress(c(terms, "strata(cohort)"), long[long$cohort != name, ])
  own <- rows[rows$cohort == name, ]
  own_long <- long[long$cohort == name, ]
  own$lp <- drop(as.matrix(own[terms]) %*% coef(fit))
  own_long$lp <- drop(as.matrix(own_long[terms]) %*% coef(fit))
  updated <- log_baselines(regress("lp", own_long, init = 1, iter.max = 0))
  risks <- lapply(list(transported = mean(log_baselines(fit)), updated = updated), function(b) 1 - exp(-exp(b + own$lp)))
  scored <- Score(risks, Hist(time, cause) ~ 1, own, times = horizon, cause = 1, conservative = TRUE, contrasts = FALSE)
  early <- own_long[own_long$fgstart < horizon, ]
  regress("lp", transform(early, fgstatus = fgstatus * (fgstop <= horizon), fgstop = pmin(fgstop, horizon)))
  concordance(Surv(time, cause == 1) ~ lp, own, reverse = TRUE)
  tenth <- ceiling(10 * rank(own$lp) / nrow(own))
  summary(survfit(Surv(time, factor(cause)) ~ tenth, own), horizon, extend = TRUE)
  scored$Brier$score$Brier[3]
}

study <- function() {
  long <- do.call(rbind, lapply(split(rows, rows$cohort), expanded))
  lapply(list(clinical = variables, combined = c(variables, "genes")), function(terms) {
    log_baselines(regress(c(terms, "strata(cohort)"), long))
    sapply(sort(unique(rows$cohort)), held_out, terms = terms, long = long)
  })
}

seconds <- Inf
for (run in 1:3) seconds <- min(seconds, sum(system.time(briers <- study())[c("user.self", "sys.self")]))
cat(seconds, briers$combined)

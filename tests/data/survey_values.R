# Writes survey.csv, survey_replicates.csv and survey_values.csv. Run it in this folder.
library(survey)
options(survey.lonely.psu = "adjust", survey.replicates.mse = TRUE)
set.seed(1)
units <- data.frame(stratum = rep(1:8, c(2, 2, 2, 3, 3, 4, 4, 4)))
units <- transform(units, unit = 1:24, psu = ave(stratum, stratum, FUN = seq_along), pair = rep(1:12, each = 2),
                   population = c(4, 9, 30, 3, 12, 8, 50, 20)[stratum], effect = rnorm(24, 0, 0.4))
d <- units[rep(1:24, sample(15:30, 24, TRUE)), ]
n <- nrow(d)
d <- transform(d, w = round(runif(n, 10, 40) * (1 + stratum %% 3), 1), x = round(rnorm(n) + effect, 2),
               job = sample(c("a", "b", "c"), n, TRUE), arm = rbinom(n, 1, 0.5), years = sample(1:4, n, TRUE))
eta <- with(d, 0.6 * x + 0.5 * (job == "b") - 0.4 * arm + effect)
d <- transform(d, y = rbinom(n, 1, plogis(eta)), count = rpois(n, years * exp(eta / 2)),
               cost = round(rgamma(n, 3) * exp(eta / 3), 2), grade = findInterval(eta + rlogis(n), c(-0.7, 0.8)),
               m = ifelse(runif(n) < 0.2 | unit == 9, NA, round(rnorm(n), 2)), effect = NULL)
write.csv(d, "survey.csv", row.names = FALSE, quote = FALSE, na = "")

whole <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
paired <- svydesign(~unit, strata = ~pair, weights = ~w, data = d)
unstratified <- svydesign(~unit, weights = ~w, data = d)
signs <- 2 * hadamard(23) - 1
differences <- 1 + (signs[c(2:24, 1), ] - signs[c(3:24, 1, 2), ]) / 2^1.5
replicated <- list(
  jk1 = as.svrepdesign(unstratified, "JK1"), jkn = as.svrepdesign(whole, "JKn"), brr = as.svrepdesign(paired, "BRR"),
  fay = as.svrepdesign(paired, "Fay", fay.rho = 0.3), bootstrap = as.svrepdesign(whole, "subbootstrap", replicates = 40),
  sdr = svrepdesign(data = d, weights = ~w, repweights = d$w * differences[d$unit, ], type = "successive-difference")
)
factors <- lapply(replicated, function(design) (weights(design, "analysis") / d$w)[!duplicated(d$unit), ])
write.csv(signif(do.call(data.frame, factors), 10), "survey_replicates.csv", row.names = FALSE, quote = FALSE)
designs <- c(replicated, list(
  whole = whole, unstratified = unstratified, domain = subset(whole, x > 0.8 & unit != 20),
  fpc = svydesign(~unit, strata = ~stratum, weights = ~w, fpc = ~population, data = d),
  rows = svydesign(~1, strata = ~stratum, weights = ~w, data = d),
  lone = svydesign(~unit, strata = ~stratum, weights = ~w, data = d[d$unit != 1, ])
))

found <- NULL
keep <- function(design, model, estimates, errors) {
  found <<- rbind(found, data.frame(design, model, estimate = signif(c(unname(estimates)), 10),
                                    error = signif(unname(unlist(errors)), 10)))
}
exact <- glm.control(epsilon = 1e-14, maxit = 100)
models <- list(
  logit = list(y ~ x + job, quasibinomial()), gaps = list(y ~ x + m, quasibinomial()),
  probit = list(y ~ x + job, quasibinomial("probit")), gaussian = list(cost ~ x + job, gaussian()),
  poisson = list(count ~ x + job + offset(log(years)), quasipoisson()), gamma = list(cost ~ x + job, Gamma("log"))
)
for (design in names(designs)) for (model in names(models)[if (design %in% c("fpc", "jkn")) 1:6 else 1:2]) {
  fit <- do.call(svyglm, list(models[[model]][[1]], designs[[design]], family = models[[model]][[2]], control = exact))
  keep(design, model, coef(fit), SE(fit))
}
means <- svyby(~ m + y, ~arm, subset(designs$fpc, !is.na(m)), svymean)
keep("fpc", "means", coef(means), SE(means))
fit <- svyolr(factor(grade) ~ x + job, designs$fpc, control = list(reltol = 1e-15))
keep("fpc", "ordinal", coef(fit), SE(fit))
ordered <- withReplicates(designs$jkn, function(weights, data) {
  data$share <- weights / 50
  fit <- suppressWarnings(MASS::polr(factor(grade) ~ x + job, data, share, control = list(reltol = 1e-15)))
  c(coef(fit), fit$zeta)
})
keep("jkn", "ordinal", coef(ordered), SE(ordered))
classes <- withReplicates(designs$jkn, function(weights, data) {
  c(t(coef(nnet::multinom(grade ~ x + job, data, weights / 50, trace = FALSE, reltol = 1e-16, maxit = 1000))))
})
keep("jkn", "multinomial", coef(classes), SE(classes))
test <- regTermTest(svyglm(y ~ x + job, whole, family = quasibinomial(), control = exact), ~job, df = Inf)
keep("whole", "chi2", test$chisq, degf(whole))
write.csv(found, "survey_values.csv", row.names = FALSE, quote = FALSE)

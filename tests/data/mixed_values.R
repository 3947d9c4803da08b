# Run in this folder.
suppressMessages({library(lme4); library(glmmTMB); library(ordinal)})
read <- function(name, folder = ".") read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
toenail <- read("toenail", "../../glmfit/datasets")
women <- read("contraception", "../../glmfit/datasets")
cbpp <- read("cbpp"); epil <- read("epil"); ticks <- read("grouseticks"); wine <- read("wine")
wine$rating <- factor(wine$rating); wine$judge <- factor(wine$judge)

lines <- function(case, llf, coefficients, errors, sds) {
  values <- list(llf = llf, params = coefficients, bse = errors, sd = sds)
  data.frame(case, quantity = rep(names(values), lengths(values)), value = as.numeric(unlist(values)))
}
sds <- function(blocks) unlist(lapply(blocks, function(block) sqrt(diag(block))))
tmb <- function(case, ...) {
  fit <- glmmTMB(...)
  table <- summary(fit)$coefficients$cond
  lines(case, logLik(fit), table[, 1], table[, 2], sds(VarCorr(fit)$cond))
}
mer <- function(case, ...) {
  fit <- glmer(..., control = glmerControl("bobyqa", tolPwrss = 1e-12))
  lines(case, logLik(fit), fixef(fit), sqrt(diag(vcov(fit))), sds(VarCorr(fit)))
}
clm <- function(case, fit) {
  slopes <- c(length(fit$alpha) + seq_along(fit$beta), seq_along(fit$alpha))
  lines(case, logLik(fit), coef(fit)[slopes], sqrt(diag(vcov(fit)))[slopes], sds(VarCorr(fit)))
}
write.csv(rbind(
  mer("toenail, 100 points", outcome ~ treatment * time + (1 | patientID), toenail, binomial, nAGQ = 100),
  mer("toenail, 5 points", outcome ~ treatment * time + (1 | patientID), toenail, binomial, nAGQ = 5),
  tmb("trials", cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), cbpp, binomial),
  tmb("cloglog", cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), cbpp, binomial("cloglog")),
  tmb("slopes", use ~ age + urban + (1 + urban | district), women, binomial("probit")),
  tmb("independent", y ~ lbase + period + (1 + period || subject), epil, poisson),
  tmb("negative binomial", y ~ trt + offset(lbase) + (1 | subject), epil, nbinom2),
  tmb("nested", TICKS ~ cHEIGHT + (1 | LOCATION) + (1 | BROOD) + (1 | INDEX), ticks, poisson),
  tmb("crossed", TICKS ~ cHEIGHT + (1 | LOCATION) + (1 | YEAR), ticks, poisson),
  clm("ordinal", clmm(rating ~ temp + contact + (1 | judge), data = wine, nAGQ = 25))
), "mixed_values.csv", row.names = FALSE)

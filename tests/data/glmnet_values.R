# Writes glmnet_values.csv. From the repository's root: Rscript tests/data/glmnet_values.R
library(glmnet)
glmnet.control(thresh = 1e-20, maxit = 1e7, epsnr = 1e-15, mxitnr = 1000)
read <- function(name) read.csv(file.path("glmfit/datasets", paste0(name, ".csv")))
columns <- function(formula, data) model.matrix(formula, data)[, -1]
rows <- list()
keep <- function(case, what, values) {
  rows[[length(rows) + 1]] <<- data.frame(case, what, value = sprintf("%.12g", as.numeric(values)))
}
flat <- function(b) if (is.list(b)) unlist(lapply(b, as.numeric)) else as.numeric(b)
fixed <- function(case, ...) keep(case, "params", flat(coef(glmnet(...))))
validated <- function(case, x, ...) {
  lambda <- glmnet(x, ...)$lambda[1:40]
  cv <- cv.glmnet(x, ..., lambda = lambda, foldid = (seq_len(nrow(x)) - 1) %% 5 + 1)
  keep(case, "alpha", lambda)
  keep(case, "cv_deviance", cv$cvm)
  keep(case, "std_error", cv$cvsd)
  keep(case, "choices", c(cv$lambda.min, cv$lambda.1se))
  keep(case, "params", flat(coef(cv, s = "lambda.min")))
}

b <- read("birthwt"); x <- columns(~ age + lwt + race + smoke + ht + ui + ftv, b); w <- b$ftv + 0.5
fixed("lasso", x, b$low, "binomial", lambda = 0.03)
fixed("ridge", x, b$low, "binomial", alpha = 0, lambda = 0.1)
fixed("weights and offset", x, b$low, "binomial", weights = w, offset = b$ptl, alpha = 0.3, lambda = 0.05)
fixed("gaussian", x, b$bwt, alpha = 0.5, lambda = 100)
fixed("gaussian offset", x, b$bwt, weights = w, offset = 10 * b$lwt, alpha = 0.2, lambda = 200)
plain <- as.matrix(b[c("age", "lwt", "ht")])
keep("no intercept", "params", coef(glmnet(plain, b$bwt, intercept = FALSE, alpha = 0.5, lambda = 100))[-1])
validated("binomial path", x, b$low, family = "binomial")
validated("gaussian path", x, b$bwt, weights = w, alpha = 0.5)

i <- read("insurance"); x <- columns(~ factor(District) + log(Holders), i)
fixed("poisson", x, i$Claims, "poisson", offset = log(i$Holders), alpha = 0.8, lambda = 0.5)
validated("poisson path", x, i$Claims, family = "poisson", offset = log(i$Holders))

m <- read("menarche")
fixed("trials", cbind(m$Age, m$Age^2), cbind(m$Total - m$Menarche, m$Menarche), "binomial", alpha = 0.5, lambda = 0.01)

f <- read("womenlf"); x <- columns(~ hincome + children + region, f)
fixed("multinomial", x, f$partic, "multinomial", lambda = 0.02)
fixed("multinomial mix", x, f$partic, "multinomial", alpha = 0.4, lambda = 0.02)
validated("multinomial path", x, f$partic, family = "multinomial")
h <- read("housing")
fixed("four classes", columns(~ Sat + Infl + Cont, h), h$Type, "multinomial", weights = h$Freq, lambda = 0.005)

# glmnet rescales its penalty factors to average 1, so the same penalty is this share of ours.
x <- columns(~ race + smoke + age + lwt + ht + ui + ftv, b); factors <- c(0, 0, 0, 1, 1, 1, 1, 1); share <- mean(factors)
fixed("unpenalised", x, b$low, "binomial", penalty.factor = factors, alpha = 0.6, lambda = 0.05 * share)
fixed("unpenalised gaussian", x, b$bwt, weights = w, penalty.factor = factors, alpha = 0.5, lambda = 150 * share)
fixed("own units", x, b$low, "binomial", standardize = FALSE, alpha = 0.5, lambda = 0.02)
validated("unpenalised path", x, b$low, family = "binomial", penalty.factor = factors)
fixed("gamma", x, b$bwt, Gamma("log"), weights = w, alpha = 0.7, lambda = 0.02)
validated("gamma path", x, b$bwt, family = Gamma("log"), weights = w)
fixed("unpenalised classes", columns(~ children + hincome + region, f), f$partic, "multinomial",
      penalty.factor = c(0, 1, 1, 1, 1, 1), lambda = 0.02 * 5 / 6)
x <- columns(~ factor(District) + log(Holders), i)
fixed("weighted rates", x, i$Claims, "poisson", offset = log(i$Holders), weights = i$District, alpha = 0.8, lambda = 0.5)
tweedie <- quasi("log", "mu")
tweedie$variance <- function(mu) mu^1.5
tweedie$dev.resids <- function(y, mu, wt) 4 * wt * (sqrt(y) - sqrt(mu))^2 / sqrt(mu)
fixed("tweedie", x, i$Claims, tweedie, offset = log(i$Holders), weights = i$District, alpha = 0.8, lambda = 0.05)

write.csv(do.call(rbind, rows), "tests/data/glmnet_values.csv", row.names = FALSE, quote = FALSE)

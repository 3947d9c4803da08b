# Run from the repository's root. Five imputations by mice, and what it pools from them.
library(mice)
rows <- read.csv("glmfit/datasets/pima_missing.csv", stringsAsFactors = TRUE)
imputed <- mice(rows, m = 5, seed = 17, printFlag = FALSE)
gaps <- lapply(c("bp", "skin", "bmi"), function(name) {
  cbind(column = name, row = as.integer(rownames(imputed$imp[[name]])) - 1, imputed$imp[[name]])
})
write.csv(do.call(rbind, gaps), "tests/data/mice_imputations.csv", row.names = FALSE, quote = FALSE)

found <- list()
add <- function(model, what, values) found[[length(found) + 1]] <<- data.frame(model, what, value = signif(unname(values), 11))
tight <- glm.control(epsilon = 1e-14)
fit <- function(formula, family) as.mira(lapply(complete(imputed, "all"), function(one) glm(formula, family, one, control = tight)))
models <- list(
  binomial = diabetes ~ glu + bmi + bp + skin,
  gaussian = glu ~ age + bmi + bp + skin,
  quasipoisson = npreg ~ age + bmi + bp + skin
)
for (family in names(models)) {
  big <- fit(models[[family]], family)
  pooled <- summary(pool(big), "all", conf.int = TRUE)
  columns <- c(estimate = "estimate", std_error = "std.error", df = "df", fmi = "fmi", p_value = "p.value", conf_low = "2.5 %")
  for (what in names(columns)) add(family, what, pooled[[columns[what]]])
  add(family, "D1", D1(big, fit(update(models[[family]], . ~ . - bp - skin), family))$result[1, 1:4])
}
linear <- with(imputed, lm(glu ~ age + bmi + bp + skin))
add("gaussian", "r_squared", c(pool.r.squared(linear)[1], pool.r.squared(linear, adjusted = TRUE)[1]))
write.csv(do.call(rbind, found), "tests/data/mice_values.csv", row.names = FALSE, quote = FALSE)

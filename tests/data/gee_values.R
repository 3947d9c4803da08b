# Writes gee_values.csv. Run it in this folder.
library(geepack)
visits <- read.csv("visits.csv")
# geeglm's unstructured fit can crash on gaps, so it gets each cluster's visits up to the first missed one.
dropout <- visits[visits$visit == ave(visits$visit, visits$id, FUN = seq_along), ]
models <- list(
  logit = list(event ~ x + arm, binomial()),
  probit = list(event ~ x + arm, binomial("probit")),
  poisson = list(count ~ x + arm + offset(log(years)), poisson()),
  gaussian = list(score ~ x + arm, gaussian()),
  gamma = list(cost ~ x + arm, Gamma("inverse")),
  weighted = list(event ~ x + arm, binomial())
)
found <- NULL
for (model in names(models)) for (structure in c("independence", "exchangeable", "ar1", "unstructured")) {
  rows <- if (structure == "unstructured") dropout else visits
  if (model == "weighted") {
    # A sampling weight stands for copies of the cluster.
    rows <- do.call(rbind, lapply(1:3, function(k) transform(rows[rows$weight >= k, ], id = id + 1000 * k)))
  }
  form <- models[[model]][[1]]
  fit <- geeglm(form, models[[model]][[2]], rows, id = id, waves = visit, corstr = structure,
                control = geese.control(epsilon = 1e-12, maxit = 200))
  qic <- if (model %in% c("logit", "probit", "poisson")) QIC(fit)[["QIC"]]
  values <- list(params = coef(fit), bse = sqrt(diag(vcov(fit))), alpha = fit$geese$alpha, qic = qic)
  if (model == "weighted") values$bse <- NULL
  for (name in names(values)) if (length(values[[name]])) {
    found <- rbind(found, data.frame(model, structure, name, value = signif(unname(values[[name]]), 11)))
  }
}
write.csv(found, "gee_values.csv", row.names = FALSE, quote = FALSE)

# The R side of over_time.py. Arguments: a task, and a CSV file with a row for each person and month.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[2])
rows <- rows[order(rows$person, rows$month), ]
covariates <- setdiff(names(rows), c("person", "month", "pill", "outcome"))
months <- max(rows$month) + 1
rows$stays <- duplicated(rows$person, fromLast = TRUE)

# Always against never treated, from the first month. It prints CPU seconds, the effect and its SE.
doubly_robust <- function() {
  suppressMessages({ library(lmtp); library(nnls) })
  options(warn = -1)
  varies <- sapply(covariates, function(name) any(diff(rows[[name]])[rows$stays[-nrow(rows)]] != 0))
  wide <- rows[rows$month == 0, c("person", covariates[!varies])]
  named <- function(column, month) paste0(column, "_", month)
  had_event <- rep(FALSE, nrow(wide))
  for (month in 1:months) {
    now <- rows[rows$month == month - 1, ]
    now <- now[match(wide$person, now$person), ]
    for (column in c(covariates[varies], "pill")) wide[[named(column, month)]] <- now[[column]]
    # lmtp loses people before a month's outcome, so those who are lost forfeit their last month.
    is_seen <- had_event | (now$stays | now$outcome == 1 | month == months) %in% TRUE & !is.na(now$person)
    wide[[named("seen", month)]] <- as.integer(is_seen)
    wide[[named("outcome", month)]] <- ifelse(had_event, 1, ifelse(is_seen, now$outcome, NA))
    had_event <- wide[[named("outcome", month)]] %in% 1
  }
  under <- function(shift) lmtp_sdr(
    wide, named("pill", 1:months), named("outcome", 1:months), covariates[!varies],
    lapply(1:months, function(month) named(covariates[varies], month)), named("seen", 1:months),
    shift = shift, mtp = FALSE, outcome_type = "survival", folds = 5,
    control = lmtp_control(.learners_outcome_folds = 2, .learners_trt_folds = 2)
  )
  set.seed(1)
  time <- system.time(
    contrast <- lmtp_contrast(under(static_binary_off), ref = under(static_binary_on))$estimates
  )  # lmtp estimates survival, so this is the risk if treated less the risk if not.
  cat(time[["user.self"]] + time[["sys.self"]], contrast$estimate, contrast$std.error, "\n")
}

# The same contrast by glm and survfit. It prints each month's risk if never, then always treated.
classical <- function() {
  previous <- ave(rows$pill, rows$person, FUN = function(pill) c(0, head(pill, -1)))
  exact <- glm.control(epsilon = 1e-12)
  chance <- function(response, terms, used) {
    fitted(glm(reformulate(terms, response), binomial, rows[used, ], control = exact))
  }
  of_pill <- of_staying <- rep(1, nrow(rows))
  for (used in list(previous == 0, previous == 1)) {
    of_pill[used] <- chance("pill", c(covariates, "month"), used)
  }
  could_stay <- rows$outcome == 0 & rows$month < months - 1
  of_staying[could_stay] <- chance("stays", c(covariates, "month", "pill"), could_stay)
  of_arriving <- ave(of_staying, rows$person, FUN = function(p) c(1, head(p, -1)))
  of_treatment <- ifelse(rows$pill == 1, of_pill, 1 - of_pill)
  rows$weight <- ave(1 / (of_treatment * of_arriving), rows$person, FUN = cumprod)
  for (arm in 0:1) {
    adherent <- rows[ave(rows$pill != arm, rows$person, FUN = cumsum) == 0, ]
    curve <- survival::survfit(
      survival::Surv(month, month + 1, outcome) ~ 1, adherent, weights = weight, id = person, robust = TRUE
    )
    at <- summary(curve, times = 1:months)
    cat(format(1 - at$surv, digits = 10), "\n")
  }
}

switch(arguments[1], lmtp = doubly_robust(), classical = classical())

# Reads a family and a folder from each two lines, fits the problem that glmnet.py wrote there, and adds the answer.
suppressMessages(library(glmnet))
cat(format(packageVersion("glmnet")), "\n")
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 2)) == 2) {
  at <- function(name) file.path(request[2], name)
  read <- function(name) if (file.exists(at(name))) readBin(at(name), "double", file.size(at(name)) / 8)
  write <- function(name, values) writeBin(as.numeric(values), at(name))
  y <- read("y"); p <- as.integer(read("p")); settings <- read("settings")
  X <- if (length(p)) {
    new("dgCMatrix", i = as.integer(read("i")), p = p, x = read("x"), Dim = c(length(y), length(p) - 1L))
  } else matrix(read("x"), nrow = length(y))
  glmnet.control(fdev = 0, devmax = 1, thresh = settings[2], maxit = 1e7)
  options <- list(family = request[1], lambda = read("alphas"), alpha = settings[1], standardize = settings[3] > 0,
                  lower.limits = settings[4], weights = read("weights"), offset = read("offset"))
  options$penalty.factor <- read("factors")
  options$foldid <- read("folds")
  has_folds <- !is.null(options$foldid)
  start <- Sys.time()
  fit <- do.call(if (has_folds) "cv.glmnet" else "glmnet", c(alist(X, y), options))
  write("summary", c(difftime(Sys.time(), start, units = "secs"), if (has_folds) fit$index[1] - 1 else -1))
  if (has_folds) fit <- fit$glmnet.fit
  beta <- if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta
  write("values", beta@x); write("rows", beta@i); write("starts", beta@p); write("intercepts", fit$a0)
  cat("done\n")
}

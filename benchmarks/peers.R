# Fit one R smoother to a sample and predict at the queries. Called by peers.py.
# Usage: Rscript peers.R PEER FOLDER D DEGREE H KERNEL
# Reads X, y and Q (doubles, column after column). Writes the CPU seconds, then the predictions, to "answer".
args <- commandArgs(trailingOnly = TRUE)
peer <- args[1]
d <- as.integer(args[3])
degree <- as.integer(args[4])
h <- as.numeric(args[5])
kernel <- args[6]
read <- function(name) {
  path <- file.path(args[2], name)
  readBin(path, "double", file.size(path) / 8)
}
X <- matrix(read("X"), ncol = d)
y <- read("y")
Q <- matrix(read("Q"), ncol = d)

smoothers <- list(
  np = function() {
    # np's Epanechnikov kernel has half-width sqrt(5).
    bws <- rep(if (kernel == "epanechnikov") h / sqrt(5) else h, d)
    bws <- suppressWarnings(np::npregbw(xdat = data.frame(X), ydat = y, bws = bws, bandwidth.compute = FALSE,
                                        ckertype = kernel, regtype = "ll"))
    np::npreg(bws = bws, txdat = data.frame(X), tydat = y, exdat = data.frame(Q))$mean
  },
  locfit = function() {
    fit <- locfit.raw(X, y, alpha = c(0, h), deg = degree, kern = if (kernel == "uniform") "rect" else "epan",
                      family = "gaussian", ev = as.vector(t(Q)))
    predict(fit, where = "fitp")
  },
  locfit_default = function() {
    predict(locfit.raw(X, y, alpha = c(0, h), deg = degree, kern = "epan", family = "gaussian", maxk = 1000), Q)
  },
  loess = function() {
    # The span is the share of the cube in a ball of radius h. Skipping the statistics only helps loess.
    span <- pi^(d / 2) / gamma(d / 2 + 1) * h^d
    fit <- loess(y ~ X, span = span, degree = degree, control = loess.control(statistics = "none"))
    predict(fit, Q)
  },
  KernSmooth = function() {
    fit <- KernSmooth::locpoly(X[, 1], y, degree = degree, bandwidth = h)
    approx(fit$x, fit$y, Q[, 1], rule = 2)$y
  }
)

if (peer != "loess") suppressMessages(library(sub("_default", "", peer), character.only = TRUE))
options(np.tree = kernel != "gaussian", np.messages = FALSE)
times <- c()
while (length(times) < 3 && sum(times) < 1) {
  times <- c(times, sum(system.time(values <- smoothers[[peer]]())[1:2]))
}
writeBin(c(min(times), as.numeric(values)), file.path(args[2], "answer"))

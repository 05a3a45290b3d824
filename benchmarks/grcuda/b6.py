"""A classifier ensemble: two interleaved chains that share a read-only input."""

import inputs
from harness import IN, INT, OUT, REPETITIONS, array, kernel, report, size, upload

n, features, classes = size(100), inputs.FEATURES, inputs.CLASSES
samples, *parameters = inputs.classifier(n)
x, z, labels = upload("int", samples), array(f"float[{n * features}]"), array(f"int[{n}]")
bayes, ridge, prior, intercept = (upload("float", values) for values in parameters)
r1, r2, largest, log_total = (array(f"float[{k}]") for k in (n * classes, n * classes, n, n))
standardize, add_intercept, row_max, to_probabilities = (
    kernel("b6", name, OUT, IN, INT, INT)(16, 32)
    for name in ("standardize", "add_intercept", "row_max", "to_probabilities")
)
bayes_scores, ridge_scores = (
    kernel("b6", name, OUT, IN, IN, INT, INT, INT)(16, 32)
    for name in ("bayes_scores", "ridge_scores")
)
log_sum_exp, vote = (
    kernel("b6", name, OUT, IN, IN, INT, INT)(16, 32) for name in ("log_sum_exp", "vote")
)
softmax = kernel("b6", "softmax", OUT, INT, INT)(16, 32)

for repetition in range(REPETITIONS):
    for i in range(n * classes):
        r1[i], r2[i] = prior[i % classes], 0
    standardize(z, x, n, features)
    bayes_scores(r1, x, bayes, n, features, classes)
    ridge_scores(r2, z, ridge, n, features, classes)
    row_max(largest, r1, n, classes)
    log_sum_exp(log_total, r1, largest, n, classes)
    add_intercept(r2, intercept, n, classes)
    to_probabilities(r1, log_total, n, classes)
    softmax(r1, n, classes)
    softmax(r2, n, classes)
    vote(labels, r1, r2, n, classes)
    report(repetition, labels=labels, r1=r1, r2=r2)

"""Classify documents with an l1 logistic model, choosing alpha by the cross-validated area under the ROC curve.

The word counts are generated, unless --data gives your own.
"""

import argparse
import time

import numpy as np
from matplotlib import pyplot
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import talweg


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        metavar="FILE.npz",
        help="word counts in CSR form (data, indices, indptr, shape), two classes in y, and optionally words",
    )
    parser.add_argument("--rows", type=int, default=10_000, help="of the generated data (default: %(default)s)")
    parser.add_argument("--plot", default="text_classification.png", help="where to draw (default: %(default)s)")
    return parser.parse_args()


def load_documents(arguments):
    """The counts, the labels, and the word of each column if it is known."""
    if arguments.data is None:
        X, y, _ = talweg.datasets.make_sparse_regression(arguments.rows, 50_000, n_words=80, n_informative=300)
        return X, np.where(y > np.median(y), "good", "bad"), None
    with np.load(arguments.data) as file:
        counts = sparse.csr_array((file["data"].astype(float), file["indices"], file["indptr"]), tuple(file["shape"]))
        return counts, file["y"], file.get("words")


def main():
    arguments = parse_arguments()
    counts, labels, words = load_documents(arguments)
    train, test, y_train, y_test = train_test_split(counts, labels, test_size=0.2, stratify=labels, random_state=0)
    tfidf = TfidfTransformer().fit(train)
    X_train, X_test = tfidf.transform(train), tfidf.transform(test)
    print(f"X        {X_train.shape[0]:,} documents, {X_train.shape[1]:,} words, {X_train.nnz:,} non-zeros")

    # The one-standard-error rule gives up a little of the score for a much shorter list of words.
    model = talweg.LinearClassifierCV(scoring="roc_auc", rule="1se", alphas=50, min_ratio=0.002, progress=True)
    start = time.perf_counter()
    model.fit(X_train, y_train)
    print(f"time     {time.perf_counter() - start:.2f} s for 5 folds of 50 alphas, and the final fit")
    print(f"alpha    {model.alpha_:.3g}, which keeps {np.count_nonzero(model.coef_):,} words; gap {model.gap_:.1e}")
    print(f"AUC      {roc_auc_score(y_test, model.decision_function(X_test)):.4f} on the documents set aside")
    print(f"\nA positive coefficient speaks for the class {model.classes_[1]}:\n{model.coef_table(words, top=10)}")

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    talweg.plot.cross_validation(model, ax=left)
    path = talweg.fit_path(X_train, y_train, loss="logistic", alphas=model.alphas_[model.alphas_ >= model.alpha_])
    talweg.plot.coefficient_path(path, words, ax=right)
    figure.savefig(arguments.plot)
    print(f"\nplots    {arguments.plot}")


if __name__ == "__main__":
    main()

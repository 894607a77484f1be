"""Read handwritten digits when mistakes have a price, and ask a person when that is cheaper.

Writes digits_with_costs.png. Needs matplotlib.
"""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastrec
from fastrec.metrics import expected_cost

train, test, train_digits, test_digits = train_test_split(*load_digits(return_X_y=True), test_size=0.7, random_state=0)

# The digits are amounts: reading a 9 as a 1 costs 8, and asking a person costs 0.25.
cost, asking, ask = np.abs(np.subtract.outer(range(10), range(10))), 0.25, -1
likeliest = fastrec.BayesClassifier().fit(train, train_digits)
careful = fastrec.BayesClassifier(cost=cost, reject_cost=asking, reject_label=ask).fit(train, train_digits)

for name, model in (("always the likeliest digit", likeliest), ("least cost, or ask", careful)):
    decided = model.predict(test)
    price = expected_cost(test_digits, decided, cost, reject_cost=asking, reject_label=ask)
    wrong = np.sum((decided != test_digits) & (decided != ask))
    print(f"{name}: {price:.3f} a digit, {wrong} wrong and {np.sum(decided == ask)} asked of {len(test)}")

# Pixels that were lost are integrated out, not guessed.
torn = np.where(np.random.default_rng(0).random(test.shape) < 0.3, np.nan, test)
print(f"accuracy with 30% of the pixels missing: {likeliest.score(torn, test_digits):.1%}")

posteriors = careful.predict_proba(test)
curve, gallery = pyplot.figure(figsize=(10, 4), layout="constrained").subfigures(1, 2)
fastrec.plot.error_reject(test_digits, posteriors, cost=cost, ax=curve.subplots()).set_xlim(0, 0.2)
gallery.suptitle("Passed to a person, with the two likeliest readings")
for ax, row in zip(gallery.subplots(3, 5).flat, np.flatnonzero(careful.predict(test) == ask), strict=False):
    first, second = np.argsort(-posteriors[row])[:2]
    ax.imshow(test[row].reshape(8, 8), cmap="gray_r")
    ax.set(title=f"{first} or {second}", xticks=[], yticks=[])
pyplot.savefig("digits_with_costs.png")

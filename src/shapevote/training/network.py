"""Training a classifier with one hidden layer, by Adam with weight decay."""

import numpy as np

from shapevote.search.levels import centred, softmax

_WIDTH, _BATCH, _EPOCHS, _FEWEST_STEPS = 96, 128, 5, 150
_RATE, _WARM_STEPS, _DECAY = 2e-3, 50, 0.2


def train_network(
    clues: np.ndarray, classes: np.ndarray, count: int, usable: np.ndarray, seed: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """One network's two layers, as `Networks` holds them, from the `usable` rows of uint8 `clues`.

    Its scores are log likelihoods: how common a class was among the examples counts for nothing.
    """
    rng, inputs = np.random.default_rng(seed), clues.shape[1]
    usual = centred(clues[usable[:2000]]).mean(axis=0)
    shares = np.log(np.bincount(classes[usable], minlength=count) + np.float32(20), dtype=np.float32)
    hidden = _Layer(rng.standard_normal((inputs, _WIDTH), np.float32) / inputs**0.5)
    output = _Layer(np.zeros((_WIDTH, count), np.float32))
    steps = max(_EPOCHS * len(usable) // _BATCH, _FEWEST_STEPS)
    for step in range(steps):
        batch = rng.choice(usable, _BATCH)
        values = centred(clues[batch]) - usual
        active = np.maximum(hidden.apply(values), 0)
        errors = softmax(output.apply(active) + shares)
        errors[np.arange(_BATCH), classes[batch]] -= 1
        rate = _RATE * min((step + 1) / _WARM_STEPS, 1 - step / steps)
        hidden.learn(values, errors @ output.weights.T * (active > 0), rate, step)
        output.learn(active, errors, rate, step)
    hidden.bias -= usual @ hidden.weights
    return hidden.packed(), output.packed()


class _Layer:
    def __init__(self, weights: np.ndarray) -> None:
        self.weights, self.bias = weights, np.zeros(weights.shape[1], np.float32)
        self._momentum = np.zeros_like(weights)
        # One running square for each output, not each weight, halves the cost of a step.
        self._squares = np.zeros_like(self.bias)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values @ self.weights + self.bias

    def learn(self, values: np.ndarray, errors: np.ndarray, rate: float, step: int) -> None:
        slopes = values.T @ errors
        squares = np.einsum("ij,ij->j", slopes, slopes) / len(slopes)
        self._squares += (squares - self._squares) * max(0.01, 1 / (step + 1))
        rates = rate / (np.sqrt(self._squares) + 1e-6)
        self._momentum *= 0.9
        self._momentum += slopes
        self.weights *= 1 - rate * _DECAY
        self.weights -= self._momentum * (0.1 * rates)
        self.bias -= errors.sum(axis=0) * rates

    def packed(self) -> np.ndarray:
        return np.vstack([self.weights, self.bias]).astype(np.float16)

"""Trains a small Keras network with its steps compiled by Ingot, and compares its predictions with TensorFlow's.

pip install '.[tensorflow]'
python examples/keras_model.py
"""

from typing import Any

import ingot.tensorflow
import keras
import numpy as np
import tensorflow as tf


def stripes(count: int, random: Any) -> tuple[Any, Any]:
    """Noisy images of horizontal (0) or vertical (1) stripes."""
    labels = random.integers(2, size=count)
    waves = np.sin(np.arange(16)[:, None] + random.uniform(0, 6, (count, 1, 1))) * np.ones(16)
    images = np.where(labels[:, None, None] == 0, waves, waves.swapaxes(1, 2)) + random.normal(size=waves.shape)
    return images[..., None].astype(np.float32), labels.astype(np.int32)


def main() -> None:
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((16, 16, 1)),
            layers.Conv2D(8, 3, activation="relu"),
            layers.BatchNormalization(momentum=0.8),
            layers.MaxPooling2D(),
            layers.Conv2D(16, 3, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dropout(0.1),
            layers.Dense(2),
        ]
    )
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_variables)
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def train_step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(labels, model(images, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables))
        return loss

    train = ingot.tensorflow.function(train_step)
    predict = ingot.tensorflow.function(model)

    random = np.random.default_rng(0)
    for step in range(61):
        loss = train(*stripes(32, random))
        if step % 20 == 0:
            print(f"step {step}: loss {loss:.4f}")
    for batch in (1, 200):  # each size compiles once
        images, labels = stripes(batch, random)
        logits = predict(images)
        accuracy = float(np.mean(np.argmax(logits, 1) == labels))
        difference = float(tf.reduce_max(tf.abs(logits - model(images))))
        print(f"batch of {batch}: accuracy {accuracy:.2f}, largest difference from TensorFlow {difference:.1e}")


if __name__ == "__main__":
    main()

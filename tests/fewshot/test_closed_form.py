import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

from protovox.fewshot.prototypes import Prototypes


@pytest.mark.parametrize("distance", ["mahalanobis", "euclidean"])
@pytest.mark.parametrize(("clips", "dimensions"), [(30, 50), (60, 7), (250, 260), (260, 250)])
def test_logits_are_minus_the_squared_distances(distance, clips, dimensions):
    rng = np.random.default_rng(clips)
    labels = np.arange(clips) % 3
    vectors, queries = (
        rng.normal(size=(clips, dimensions)) + labels[:, None],
        rng.normal(size=(9, dimensions)),
    )
    vectors[:, 0] = 5
    scaler = StandardScaler().fit(vectors)
    standard = scaler.transform(vectors)
    means = np.stack([standard[labels == label].mean(0) for label in range(3)])
    covariance = np.eye(dimensions) + np.cov((standard - means[labels]).T, bias=True) * (
        distance != "euclidean"
    )
    expected = -(cdist(scaler.transform(queries), means, "mahalanobis", VI=np.linalg.inv(covariance)) ** 2)
    model = Prototypes.fit(torch.tensor(vectors), torch.eye(3).double()[labels], distance, standardise=True)
    logits = model.logits(torch.tensor(queries)).numpy()
    np.testing.assert_allclose(logits - logits[:, :1], expected - expected[:, :1], atol=1e-8)

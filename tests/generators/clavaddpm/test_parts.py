"""ClavaDDPM's clustering, group sizes, matching and guidance, each against a plain oracle."""

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from raytab import InputError
from raytab.generators import Training, parse_recipe
from raytab.generators.clavaddpm.classifier import Classifier, _FlatClassifier
from raytab.generators.clavaddpm.clustering import FEWEST_PARENTS, UNLINKED, Clusters
from raytab.generators.clavaddpm.group_sizes import GroupSizes
from raytab.generators.clavaddpm.matching import match
from raytab.generators.clavaddpm.recipe import ClassifierRecipe
from raytab.generators.tabddpm.guidance import Guidance
from raytab.generators.tabddpm.network import Denoiser
from raytab.generators.tabddpm.schedule import Schedule
from tests.generators.support import Interrupted, Notebook, two_groups
from tests.samples import patients, table_of

PARENTS, CHILDREN = table_of(patients(80)), table_of(patients(300, seed=1))
PARENT_OF = np.random.default_rng(0).integers(-1, 70, len(CHILDREN))
SMALL = ClassifierRecipe(steps=200, layers=(16, 16, 16), timesteps=10, batch_size=32)


def test_a_parents_label_is_its_childrens_commonest_component():
    clusters = Clusters.fit(PARENTS, CHILDREN, PARENT_OF, 6, 1.5, seed=0)
    points = np.hstack([1.5 * clusters.parent_embedding(PARENTS)[PARENT_OF], clusters.child_embedding(CHILDREN)])
    components = zip(clusters.weights, clusters.means, clusters.variances, strict=True)
    likeliest = np.argmax([np.log(w) + multivariate_normal(m, v).logpdf(points) for w, m, v in components], axis=0)
    own = (likeliest[parent == PARENT_OF] for parent in range(len(PARENTS)))
    expected = [np.bincount(votes).argmax() + 1 if len(votes) else UNLINKED for votes in own]
    assert clusters.label_parents(PARENTS, CHILDREN, PARENT_OF).tolist() == expected
    assert len(set(expected)) > 3


@pytest.mark.parametrize("seed", range(3))
def test_no_cluster_is_one_unusual_person(seed):
    values = PARENTS.values.copy()
    values[3, PARENTS.schema.names.index("weight")] = 10_000
    parents = type(PARENTS)(PARENTS.schema, values)
    parent_of = np.where(np.arange(len(CHILDREN)) < 60, 3, PARENT_OF)
    clusters = Clusters.fit(parents, CHILDREN, parent_of, 14, 3, seed)
    assert np.bincount(clusters.label_parents(parents, CHILDREN, parent_of))[1:].min() >= FEWEST_PARENTS
    assert (
        np.abs(
            clusters.means[:, : len(clusters.parent_embedding(parents)[3])] / 3 - clusters.parent_embedding(parents)[3]
        )
        .max(axis=1)
        .min()
        > 0.1
    )


def test_the_order_of_the_parents_plays_no_part():
    order = np.random.default_rng(1).permutation(len(PARENTS))
    moved = np.where(PARENT_OF < 0, -1, np.argsort(order)[PARENT_OF])
    links = (PARENTS, CHILDREN, PARENT_OF), (PARENTS.take(order), CHILDREN, moved)
    first, second = (Clusters.fit(*link, 6, 1.5, seed=0).label_parents(*link) for link in links)
    assert (first[order] == second).all()


def test_common_group_sizes_are_kept_and_a_rare_one_is_not():
    labels = np.repeat([UNLINKED, 1, 2], [20, 200, 101])
    real = np.concatenate([np.zeros(20), np.repeat([1, 2], [150, 50]), np.full(100, 7), [413]]).astype(int)
    sizes = GroupSizes.fit(labels, real)
    wanted = np.repeat([UNLINKED, 1, 2], 20_000)
    none, small, large = sizes.draw(wanted, np.random.default_rng(0)).reshape(3, -1)
    assert not none.any() and set(small) == {1, 2} and small.mean() == pytest.approx(1.25, abs=0.01)
    assert large.min() == 7 and (large == 7).mean() > 0.9 and large.max() < 100 and sizes.means.max() < 100


@pytest.mark.parametrize(("total", "reached"), [(230, 230), (290, 290), (100, 200)])
def test_group_sizes_meet_a_total_without_leaving_their_range(total, reached):
    rng, labels = np.random.default_rng(0), np.ones(200, dtype=int)
    sizes = GroupSizes.fit(labels, np.repeat([1, 2], [150, 50]))
    drawn = sizes.toward(total, sizes.draw(labels, rng), labels, rng)
    assert drawn.sum() == reached and set(drawn) <= {1, 2}


@pytest.mark.parametrize(("rows", "others", "slack"), [(200, 230, 1.0001), (1100, 1100, 1.5)])
def test_matching_costs_about_as_little_as_is_possible(rows, others, slack):
    rng = np.random.default_rng(0)
    points, offered = rng.normal(size=(rows, 3)), rng.normal(size=(others, 3))
    partners, costs = match(points, offered), cdist(points, offered, "sqeuclidean")
    assert len(set(partners)) == rows
    assert costs[np.arange(rows), partners].sum() <= slack * costs[linear_sum_assignment(costs)].sum()


def test_matching_pairs_equal_rows_among_many_ties():
    rng = np.random.default_rng(0)
    points = np.eye(3)[rng.integers(3, size=5000)]
    others = rng.permutation(points)
    assert (others[match(points, others)] == points).all(axis=1).mean() > 0.97


def test_the_classifier_learns_and_its_gradient_is_autograds():
    table = table_of(two_groups(200)[["level", "group"]])
    model = Classifier.fit(SMALL, table, Training(0))
    encoded = model.encode(table)
    x, labels = encoded[:, :-1].clone().requires_grad_(), encoded[:, -1].long()
    logits = model.network(x, torch.full((len(x),), 1, device=x.device))
    assert (logits.argmax(dim=1) == labels).float().mean() > 0.9
    [expected] = torch.autograd.grad(logits.log_softmax(dim=1).gather(1, 1 - labels[:, None]).sum(), x)
    assert torch.allclose(model.gradient(x.detach(), 1, 1 - labels), expected, atol=1e-4)


def test_the_classifiers_training_gradient_is_the_cross_entropys():
    rng = torch.Generator().manual_seed(0)
    network = Denoiser(3, (8, 8), seed=0, outputs=5)
    flat = _FlatClassifier(network, 10, torch.float32)
    x, t, labels = torch.randn(40, 3, generator=rng), *torch.randint(5, (2, 40), generator=rng)
    flat.backpropagate(x, t, torch.eye(5)[labels])
    expected = torch.autograd.grad(torch.nn.functional.cross_entropy(network(x, t), labels), list(network.parameters()))
    assert torch.allclose(flat.gradient * 5 / 2, torch.cat([own.flatten() for own in expected]), atol=1e-6)


def test_a_classifier_resumes_to_the_same_weights():
    table, stopped = table_of(two_groups(50)), Notebook(stop_after=1)
    with pytest.raises(Interrupted):
        Classifier.fit(SMALL, table, Training(0, journal=stopped))
    resumed = Notebook(resume_from=stopped.checkpoints[0])
    models = [Classifier.fit(SMALL, table, Training(0, journal=journal)) for journal in (resumed, Notebook())]
    assert resumed.shares == [1]
    np.testing.assert_equal(*(model.state().arrays for model in models))


def test_guidance_moves_a_steps_mean_by_the_variance_times_the_gradient():
    schedule, t = Schedule.cosine(10, torch.device("cpu")), torch.tensor([6])
    guidance = Guidance(lambda x, t, labels: labels[:, None] * torch.ones_like(x), torch.tensor([0, 1, 2]), scale=3)
    epsilon = guidance.take([2, 1]).steer(lambda x, t: torch.zeros_like(x), schedule)(torch.zeros(2, 1), t)
    moved = -epsilon * schedule.beta[t] / schedule.noise[t] / (1 - schedule.beta[t]).sqrt()
    assert torch.allclose(moved[:, 0], 3 * schedule.beta[t] * torch.tensor([2, 1]))


def test_a_classifier_is_no_generator_for_users():
    with pytest.raises(InputError, match="part of clavaddpm"):
        parse_recipe("clavaddpm.classifier").check(table_of(patients(20)[["weight"]]).schema)
    with pytest.raises(InputError, match=r"Choose from: (?!.*classifier)"):
        parse_recipe("zzz")

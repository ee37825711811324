"""What is kept in memory of a definition."""

from engine.model.jobnet import Jobnet
from engine.model.outline import likeness
from engine.model.units import Nest, Unit


def with_params(**params):
    return Jobnet(units=(Unit("", Nest()),), params=params)


def test_the_order_of_parameters_does_not_hide_that_a_file_was_moved():
    assert likeness(with_params(A="1", B="2")) == likeness(with_params(B="2", A="1"))
    assert likeness(with_params(A="1", B="2")) != likeness(with_params(A="2", B="1"))

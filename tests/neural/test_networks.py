import pytest
import torch

from mc2vae_plugin.measurement.neural.autoencoder import Autoencoder, Reading
from mc2vae_plugin.measurement.neural.networks import (
    PerSubject,
    convolutional_pair,
    pad_and_join,
    stack,
    unstack,
)


def random_member(columns, latents, private, generator):
    networks = Autoencoder(columns, latents, private, None, None, generator).requires_grad_(False)
    for parameter in networks.parameters():
        parameter.normal_(std=0.3, generator=generator)
    size = latents + private
    parts = [
        torch.rand(1, 7, width, generator=generator) for width in (columns, columns, size, size)
    ]
    return networks, Reading(*parts)


def test_stacked_channels_compute_what_each_does_alone():
    generator = torch.Generator().manual_seed(0)
    members = [random_member(*sizes, generator) for sizes in ((5, 2, 0), (9, 1, 2), (3, 1, 0))]

    def outcome(networks, reading):
        encoded = networks.encode(reading)
        z = encoded.mean + encoded.information
        return networks.log_likelihood(reading, z + networks.private_shift(encoded, z))

    stacked = stack([networks for networks, _ in members])
    readings = Reading(*map(pad_and_join, zip(*(r for _, r in members), strict=True)))
    alone = torch.cat([outcome(*member) for member in members])
    torch.testing.assert_close(outcome(stacked, readings), alone)

    fresh = Autoencoder(5, 2, 0, None, None, generator)
    unstack(stacked, 0, fresh)
    torch.testing.assert_close(outcome(fresh, members[0][1]), alone[:1])


@pytest.mark.parametrize("shape", [(1, 2, 2), (3, 13, 30), (1, 33, 5)])
def test_the_convolutional_pair_suits_any_image_size(shape):
    encoder, decoder = convolutional_pair(shape, torch.Generator())
    assert decoder(encoder(torch.zeros(2, *shape))).shape == (2, *shape)


def test_a_pair_sees_images_with_the_colours_first():
    images, seen = torch.rand(2, 4, 5, 3, generator=torch.Generator()), []
    module = torch.nn.Identity()
    module.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    columns = images.flatten(1)[None]
    assert torch.equal(PerSubject(module, (4, 5, 3))(columns), columns)
    assert torch.equal(seen[0][:, 2], images[..., 2])

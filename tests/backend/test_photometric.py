import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from longtake.splats.color import linear_from_srgb, srgb_from_linear
from longtake.splats.photometric import photometric_loss, reference_loss


def pair(height, width):
    generator = torch.Generator().manual_seed(height)
    photo = torch.rand(3, height, width, generator=generator)
    return (0.8 * photo + 0.2 * torch.rand(photo.shape, generator=generator)).requires_grad_(), photo


@pytest.mark.parametrize("size", [(4, 3), (37, 27), (32, 32), (200, 75)])
def test_the_kernel_matches_the_reference(size):
    picture, photo = pair(*size)
    (loss, terms), (expected_loss, expected_terms) = photometric_loss(picture, photo), reference_loss(picture, photo)

    torch.testing.assert_close((loss, terms), (expected_loss, expected_terms))
    gradient, expected = (torch.autograd.grad(3 * each, picture)[0] for each in (loss, expected_loss))
    assert (gradient - expected).norm() < 1e-4 * expected.norm()


def test_the_gpu_kernel_matches_the_reference_across_its_strips(triton_device):
    from longtake.splats.kernels.gpu.photometric import loss_gradient

    (picture, photo), terms = pair(13, 47), torch.zeros(2, device=triton_device)
    gradient = loss_gradient(picture.detach().to(triton_device), photo.to(triton_device), terms).cpu()

    loss, expected_terms = reference_loss(picture, photo)
    (expected,) = torch.autograd.grad(loss, picture)
    torch.testing.assert_close(terms.cpu(), expected_terms)
    assert (gradient - expected).norm() < 1e-4 * expected.norm()


def test_the_reference_is_four_parts_l1_and_one_part_dssim():
    picture, photo = pair(30, 40)
    x, y = picture.detach().double().numpy(), photo.double().numpy()

    def mean(values):
        return gaussian_filter(values, 1.5, radius=5, mode="constant", axes=(1, 2))

    variances = mean(x * x) - mean(x) ** 2 + mean(y * y) - mean(y) ** 2
    numerator = (2 * mean(x) * mean(y) + 1e-4) * (2 * (mean(x * y) - mean(x) * mean(y)) + 9e-4)
    ssim = numerator / ((mean(x) ** 2 + mean(y) ** 2 + 1e-4) * (variances + 9e-4))
    expected = 0.8 * np.abs(x - y).mean() + 0.2 * (1 - ssim.mean())
    assert reference_loss(picture, photo)[0].item() == pytest.approx(expected, rel=1e-4)


def test_the_srgb_curve_inverts():
    values = torch.linspace(0, 1.5, 301)
    torch.testing.assert_close(srgb_from_linear(linear_from_srgb(values)), values)

"""Structural similarity at one pixel, from the local means of x, y, x^2 + y^2 and x y."""

from longtake.splats.kernels.numbers import Real
from longtake.splats.photometric import SSIM_C1, SSIM_C2


def similarity(mean_x: Real, mean_y: Real, squares: Real, products: Real) -> tuple:
    """SSIM, and its derivatives by the local means of x, of x^2 + y^2 and of x y."""
    mean_product, mean_squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    over_means, over_variances = 1 / (mean_squares + SSIM_C1), 1 / (squares - mean_squares + SSIM_C2)
    luminance = (2 * mean_product + SSIM_C1) * over_means
    structure = (2 * (products - mean_product) + SSIM_C2) * over_variances
    of_products = 2 * luminance * over_variances
    of_squares = -0.5 * structure * of_products
    of_mean = 2 * structure * (mean_y - luminance * mean_x) * over_means - 2 * mean_x * of_squares
    return luminance * structure, of_mean - mean_y * of_products, of_squares, of_products

"""Draw one Gaussian on the device that would train, and say what that is."""

import torch

from longtake.formats.cameras import Pinhole
from longtake.gpu import device_name
from longtake.splats.device import choose_device
from longtake.splats.gaussians import MEAN, QUATERNION, Gaussians, table_width
from longtake.splats.studio import Studio


def main() -> None:
    device = choose_device("auto", print)
    table = torch.zeros(1, table_width(0), device=device)
    table[0, MEAN + 2], table[0, QUATERNION] = 10, 1  # half opaque, ten deviations ahead
    render = Studio(device, linear=True, unit=1).draw(Gaussians(table), Pinhole(9, 9, 50, 50, 4.5, 4.5), torch.eye(4))
    if abs(render.alpha[4, 4] - 0.5) > 0.01:
        raise SystemExit(f"the rasteriser draws wrongly on {device_name(device)}")
    print(f"PyTorch {torch.__version__} on {device_name(device)}")

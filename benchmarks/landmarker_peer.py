"""Print the milliseconds that landmarker's network takes for one image, untrained, on one thread.

Run it in an environment of its own: `pip install torch monai`, then `pip install --no-deps landmarker`.
"""

import statistics
import sys
import time

import torch
from landmarker.models.spatial_configuration_net import OriginalSpatialConfigurationNet

if __name__ == "__main__":
    clock, side, count = getattr(time, sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    torch.set_num_threads(1)
    network, seconds = OriginalSpatialConfigurationNet(in_channels=1, out_channels=19).eval(), []
    with torch.inference_mode():
        for _ in range(1 + count):
            start = clock()
            network(torch.rand(1, 1, side, side))
            seconds.append(clock() - start)
    print(1000 * statistics.median(seconds[1:]))

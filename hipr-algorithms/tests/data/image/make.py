"""Writes the pictures that tests/device/image.rs compares with. Needs OpenCV, SciPy and Pillow."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

HERE = Path(__file__).parent


def save(name, pixels):
    pixels = np.clip(np.rint(pixels), 0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(HERE / f"{name}.png", optimize=True)


def per_channel(function, *args, **options):
    return np.dstack([function(source[..., c].astype(np.float64), *args, **options) for c in range(4)])


# The rocket and the towers beside it. Alpha is another part of the photograph, so that every channel differs.
photo = np.asarray(Image.open(HERE / "../../../../examples/data/rocket.jpg"))
source = np.ascontiguousarray(np.dstack([photo[365:400, 255:386], photo[385:420, 160:291, 0]]))
rgb, red = np.ascontiguousarray(source[..., :3]), np.ascontiguousarray(source[..., 0])
save("source", source)

save("gaussian-2-clamp", per_channel(ndimage.gaussian_filter, 2, mode="nearest"))
save("gaussian-1-wrap", per_channel(ndimage.gaussian_filter, 1, mode="wrap"))
save("gaussian-9-mirror", per_channel(ndimage.gaussian_filter, 9, mode="reflect"))
save("box-5-zero", cv2.blur(source, (5, 5), borderType=cv2.BORDER_CONSTANT))
mask = np.array([[0.1, -0.3, 0.2, 0.0, 0.4], [0.3, 0.5, -0.2, 0.1, 0.0], [-0.4, 0.2, 0.0, 0.3, -0.1]])
save("convolve-mirror", per_channel(ndimage.convolve, mask, mode="reflect"))
save("separable-clamp", per_channel(ndimage.convolve, np.outer([0.7, 0.2, 0.1], mask[0] + 0.1), mode="nearest"))

dx, dy = (cv2.Sobel(source, cv2.CV_64F, *order, borderType=cv2.BORDER_REPLICATE) for order in [(1, 0), (0, 1)])
save("sobel-x", dx)
save("sobel-y", dy)
save("sobel-magnitude", np.hypot(dx, dy))
save("canny-colour", cv2.Canny(rgb, 40, 160, L2gradient=True))
save("canny-grey", cv2.Canny(red, 20, 200, L2gradient=True))

save("median-3-clamp", cv2.medianBlur(source, 3))
save("median-5-mirror", per_channel(ndimage.median_filter, 5, mode="reflect"))
save("erode-5", cv2.erode(source, np.ones((5, 5), np.uint8)))
save("dilate-3", cv2.dilate(source, np.ones((3, 3), np.uint8)))

floats = source.astype(np.float32)
save("bilinear-smaller", cv2.resize(floats, (97, 21), interpolation=cv2.INTER_LINEAR))
save("bilinear-larger", cv2.resize(floats, (150, 41), interpolation=cv2.INTER_LINEAR))
save("lanczos-larger", cv2.resize(floats, (150, 41), interpolation=cv2.INTER_LANCZOS4))
# SciPy takes the inverse, with rows before columns. OpenCV rounds the coordinates to 1/32 of a pixel.
inverse = np.linalg.inv([[1.1, -0.2, 3.0], [0.3, 0.9, -2.5], [0, 0, 1]])
warp = dict(matrix=inverse[:2, :2][::-1, ::-1], offset=inverse[:2, 2][::-1], output_shape=(43, 101), order=1)
save("warp-zero", per_channel(ndimage.affine_transform, mode="grid-constant", **warp))

grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
save("grey", grey)
save("ycbcr", cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]])
save("hsv", cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2HSV) * [255 / 360, 255, 255])
save("equalized", cv2.equalizeHist(red))

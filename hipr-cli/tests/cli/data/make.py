"""Writes the pictures that need another program's encoder. Run it in this folder, with Pillow and tifffile."""

import io
import struct

import numpy
import tifffile
from PIL import Image, ImageCms

picture = Image.new("RGB", (16, 8), (200, 100, 50))
frames = {"save_all": True, "append_images": [Image.new("RGB", (16, 8), (0, 0, 255))]}
picture.save("animated.png", **frames)
picture.save("animated.webp", **frames)
picture.save("pages.tif", compression="tiff_lzw", **frames)
picture.save("stereo.jpg", format="MPO", **frames)

premultiplied = numpy.array([[[40, 20, 10, 51], [9, 8, 7, 255]]], "uint8")
tifffile.imwrite("premultiplied.tif", premultiplied, photometric="rgb", extrasamples=["assocalpha"], metadata=None)
tifffile.imwrite("stack.tif", numpy.zeros((5, 2, 2), "uint8"), imagej=True, truncate=True)
with tifffile.TiffWriter("nested.tif") as nested:
    for subifds in (1, None):
        nested.write(numpy.zeros((2, 2), "uint8"), subifds=subifds, metadata=None, software=False)


def directory(entries, link=0):
    """An EXIF directory of (tag, type, count, value or offset), in big-endian order."""
    packed = [struct.pack(">HHII", tag, kind, n, value << 16 if (kind, n) == (3, 1) else value) for tag, kind, n, value in entries]
    return struct.pack(">H", len(entries)) + b"".join(packed) + struct.pack(">I", link)


# A photograph that lies on its side, with pixels that are not square, a maker's note and a thumbnail.
thumbnail = io.BytesIO()
picture.resize((2, 1)).save(thumbnail, "JPEG", comment="old thumbnail", optimize=True)
first = [(0x10F, 2, 6, 300), (0x112, 3, 1, 6), (0x11A, 5, 1, 306), (0x11B, 5, 1, 314), (0x128, 3, 1, 2), (0x8769, 4, 1, 100)]
camera = [(0x8827, 3, 1, 400), (0x9214, 3, 2, 0x000C_0004), (0x927C, 7, 8, 322), (0xA002, 3, 1, 16), (0xA003, 3, 1, 8)]
second = [(0x103, 3, 1, 6), (0x201, 4, 1, 330), (0x202, 4, 1, thumbnail.tell())]
exif = (b"MM\0*\0\0\0\x08" + directory(first, 200)).ljust(100, b"\0") + directory(camera).ljust(100, b"\0")
exif += directory(second).ljust(100, b"\0") + b"Maker\0" + struct.pack(">4I", 300, 1, 150, 1) + b"the note" + thumbnail.getvalue()
xmp = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 tiff:Orientation="6" xmp:Label="keep me"><xmp:Thumbnails>old thumbnail</xmp:Thumbnails></rdf:Description></rdf:RDF></x:xmpmeta>"""
profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
open("srgb.icc", "wb").write(profile)
picture.save("camera.jpg", exif=b"Exif\0\0" + exif, xmp=xmp, icc_profile=profile, dpi=(300, 150), optimize=True)

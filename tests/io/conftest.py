import uuid

import numpy as np
import pytest
import tifffile

import sparsesig as ss


@pytest.fixture
def copied(tmp_path, monkeypatch):
    """From an empty folder: read one file, write it or a `change` of it, and return the image."""
    monkeypatch.chdir(tmp_path)

    def copy(source, target, change=lambda data: data, series=None, **options):
        image = ss.io.read(source, series=series)
        ss.io.write(target, change(image.data), like=image, **options)
        return image

    return copy


@pytest.fixture
def linked_set(tmp_path, rng):
    """Write one OME-TIFF for each plane of each image, all with the same XML."""

    def write(n_images, n_frames):
        planes = rng.integers(0, 999, (n_images, n_frames, 6, 7), np.uint16)
        ids = {place: uuid.uuid4().urn for place in np.ndindex(n_images, n_frames)}
        images = "".join(
            f'<Image ID="Image:{i}"><Pixels ID="Pixels:{i}" DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="7" SizeY="6" SizeC="1" SizeZ="1" SizeT="{n_frames}" PhysicalSizeX="{i + 1}">'
            + "".join(
                f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
                f'<UUID FileName="p{i}t{t}.ome.tif">{ids[i, t]}</UUID></TiffData>'
                for t in range(n_frames)
            )
            + "</Pixels></Image>"
            for i in range(n_images)
        )
        (tmp_path / "set").mkdir()
        for (i, t), name in ids.items():
            xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{name}">'
            options = {"description": f"{xml}{images}</OME>", "metadata": None, "ome": False}
            tifffile.imwrite(tmp_path / f"set/p{i}t{t}.ome.tif", planes[i, t], **options)
        return planes

    return write

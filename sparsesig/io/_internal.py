"""What the other packages may use besides the public names. It is no promise to users."""

from ._derived import coloured, computed_from, enlarged
from ._dicom import is_dicom
from ._fitting import cmyk_to_rgb
from ._formats import SUFFIXES, format_of_content
from ._hdf5.paths import HDF5_SUFFIXES, file_and_dataset, is_taken
from ._image import raster_of, summary_of
from ._quantise import full_scale
from ._raster import Raster, Request, as_axis_letters
from ._read import MAX_SAMPLES
from ._tiff.series import linked_files
from ._write import is_streamed, stored_dtype
from ._zarr.stores import is_store

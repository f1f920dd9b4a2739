from .autoencoder import AutoEncoder as AutoEncoder
from .clustering import compiling_umap as compiling_umap
from .fit import fit_modes as fit_modes
from .model import ModeModel as ModeModel
from .released import import_released_modes as import_released_modes
from .scores import ModeScores as ModeScores
from .scores import mode_scores as mode_scores

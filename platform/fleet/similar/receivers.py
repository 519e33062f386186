from typing import TYPE_CHECKING

from django.dispatch import receiver

from fleet.analysis.models import Analysis
from fleet.analysis.signals import layer_written
from fleet.similar.indexing import index_layer
from fleet.similar.models import ANALYSER

if TYPE_CHECKING:
    from pipelines.layers.files import Layer


@receiver(layer_written)
def index_embeddings(*, analysis: Analysis, layer: "Layer", **kwargs: object) -> None:
    if analysis.analyser == ANALYSER:
        index_layer(analysis=analysis, layer=layer)

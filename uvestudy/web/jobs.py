"""The researcher's jobs that load torch or scikit-learn, for `run_apart`. Each gives what to tell them."""

from contextlib import closing
from typing import TYPE_CHECKING

from uvestudy.settings import Settings
from uvestudy.store.database import open_store
from uvestudy.study.studies import get_study

if TYPE_CHECKING:
    from uvestudy.study.baselines import Source


def code_texts(settings: Settings, study: str, spec: str, actor: str) -> str:
    from uvestudy.coding.automatic import code_automatically, load_coder

    with closing(open_store(settings)) as store:
        done = code_automatically(store, get_study(store, study), load_coder(spec, settings), actor)
    return f"{done} The Results tab shows their scores, labelled model-coded."


def fit_comfort(settings: Settings, study: str, source: "Source", whole_image: bool) -> str:
    from uvestudy.study import baselines

    with closing(open_store(settings)) as store:
        result = baselines.fit_comfort(store, get_study(store, study), source, whole_image)
    errors = result.models.set_index("model")["mae"]
    return (
        f"Fitted to {len(result.predictions)} images; no face was found in {len(result.not_found)} others. "
        f"Held-out MAE is {errors['1']:.1f} of 100, against {errors['mean']:.1f} for always answering the mean."
    )


def embed_images(settings: Settings, study: str, network: str) -> str:
    from uvestudy.measures.embedding import FeatureNetwork
    from uvestudy.study.instruments.embeddings import embed_levels, levelled_images

    with closing(open_store(settings)) as store:
        found = get_study(store, study)
        count = len(levelled_images(store, found))
        # ZeroGPU lends no GPU to this process, and a study's few images do not need one.
        embed_levels(store, found, FeatureNetwork(network, use_gpu=False))
    return f"Embedded {count} images."

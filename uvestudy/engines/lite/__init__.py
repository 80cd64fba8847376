"""The engine that needs no GPU: SigLIP 2 detects cues, and the four stages are computed and worded from them."""

from uvestudy.engines.lite.engine import LiteEngine
from uvestudy.engines.lite.highlight import Highlight
from uvestudy.engines.lite.kinds import Screening
from uvestudy.engines.lite.sight import BACKBONE

__all__ = ["BACKBONE", "Highlight", "LiteEngine", "Screening"]

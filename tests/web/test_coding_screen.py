from itertools import cycle, islice

from tests.coding.bench import Bench
from tests.coding.test_blindness import CUES
from tests.engines.mock_server import MockServer
from tests.factory import take_part
from uvestudy.coding.summary import coding_summary
from uvestudy.describing.prompts import prompt_for
from uvestudy.describing.runs import describe


def test_the_page_asks_a_model_that_can_be_picked_out_again(researcher, store):
    study, cues = Bench(store).study, cycle(f"{cue}s" for cue in CUES)
    take_part(store, study, lambda image: CUES[image % 9 :: 9])

    def reply(asked):
        if study.words["cues.question"] in asked.prompt:
            return "\n".join(islice(cues, 3))
        return "Affinity: 2. " + " ".join(f"The face has {cue}, which is eerie." for cue in islice(cues, 3))

    with MockServer(reply=reply) as server:
        host = researcher.site.host
        spec = host.connections.add("mock", server.url)
        prompt = prompt_for(study, "free-form")
        with host.engine_for(spec) as engine:
            list(describe(store, study, engine, prompt=prompt, spec=spec))
        researcher.open("coding", study).press("Ask again")
    page = researcher.open("coding", study)
    assert "The desk is open" in page.press("Open the coding desk")
    assert list(coding_summary(store, study).models) == ["mock (participants)"]

import pytest
from PIL import Image

from tests.workshop.scripted import face_files


@pytest.mark.slow
def test_a_morph_of_too_unlike_a_pair_is_refused_until_its_box_is_ticked(researcher, tmp_path):
    (first, second), marks = face_files(tmp_path / "faces")
    with Image.open(first) as masked:
        masked.paste("black", (85, 135, 155, 150))
        masked.save(first)
    page = researcher.open("workshop").fill({"Morph": True})
    page.fill({"First face": first, "Second face": second, "Landmark files": marks, "Name of the set": "steps"})
    refusal = page.fill({"Steps": "2"}).press("Make the set")
    assert "show through" in refusal and "“Morph even a pair that is too unlike”" in refusal
    assert "Saved 2 pictures" in page.fill({"Morph even a pair that is too unlike": True}).press("Make the set")

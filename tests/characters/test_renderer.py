"""Opening characters' files and drawing their heads, in a headless Chromium."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.characters.doll import LIPS, SHAPES, SKIN, doll, vrm
from tests.characters.glb import Glb
from tests.workshop.drawn import IRIS, where
from uvestudy.characters import threejs
from uvestudy.characters.files import files_in
from uvestudy.characters.renderer import Pose, Renderer
from uvestudy.errors import Refusal
from uvestudy.faces.finder import find_faces

pytestmark = pytest.mark.slow
COMPRESSED = Path(__file__).parent / "compressed"


@pytest.fixture(scope="module")
def renderer():
    with Renderer() as renderer:
        yield renderer


@pytest.fixture
def opened(renderer, tmp_path):
    return lambda glb, name="doll.glb": renderer.open(glb.write(tmp_path / name))


@pytest.fixture(scope="module")
def plain(renderer, tmp_path_factory):
    return renderer.open(doll().write(tmp_path_factory.mktemp("doll") / "doll.glb")).draw()


def apart(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second)).mean()


def test_the_head_is_upright_centred_and_textured(plain):
    irises, lips = where(plain, IRIS), where(plain, LIPS)
    assert plain.getpixel((256, 180)) == pytest.approx(SKIN, abs=2)
    assert (irises.mean().real, lips.mean().real) == pytest.approx((256, 256), abs=2)
    assert 200 < irises.mean().imag < 256 < lips.mean().imag < 360


@pytest.mark.parametrize(("scale", "degrees"), [(100, (0, 0, 0)), (0.01, (-90, 0, 0)), (1, (10, 140, 65))])
def test_units_and_axes_change_nothing(opened, plain, scale, degrees):
    assert apart(opened(doll().moved(scale, degrees)).draw(), plain) < 0.05


@pytest.mark.parametrize(
    "names",
    [
        ("mixamorig:Hips", "mixamorig:Head", "mixamorig:LeftEye", "mixamorig:RightEye"),
        ("CC_Base_Hip", "CC_Base_Head", "CC_Base_L_Eye", "CC_Base_R_Eye"),
        ("J_Bip_C_Hips", "J_Bip_C_Head", "J_Adj_L_FaceEye", "J_Adj_R_FaceEye"),
        ("pelvis", "head", "FACIAL_L_Eye", "FACIAL_R_Eye"),
        ("DEF-hips", "DEF-head", "DEF-eye.L", "DEF-eye.R"),
        ("Hips", "Head", "RightEye", "LeftEye"),
    ],
)
def test_other_makers_names_for_the_bones_are_understood(opened, plain, names):
    glb = doll()
    for node, name in zip(glb.json["nodes"], names, strict=False):
        node["name"] = name
    character = opened(glb)
    assert (character.found_by, character.has_gaze, apart(character.draw(), plain) < 0.05) == ("rig", True, True)


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_gives_its_bones_and_its_expressions(opened, plain, version):
    character = opened(vrm(version), "doll.vrm")
    assert apart(character.draw(), plain) < 0.05
    assert character.draw(Pose({"aa": 1})) == character.draw(Pose({"jawOpen": 0.5})) != character.draw()


@pytest.mark.parametrize("name", ["draco", "meshopt-webp", "ktx2"])
def test_compression_changes_nothing(renderer, plain, name):
    """The files are the doll, compressed by glTF Transform and ktx2-encoder."""
    character = renderer.open(COMPRESSED / f"{name}.glb")
    assert (apart(character.draw(), plain) < 1, character.missing_textures) == (True, [])
    assert len(where(character.draw(Pose({"jawOpen": 1})), LIPS)) > 3 * len(where(plain, LIPS))


def test_shapes_gaze_and_hidden_meshes_act_on_one_picture_only(opened, plain):
    character = opened(doll())
    assert sorted(character.shapes) == sorted(SHAPES)
    sizes = [len(where(character.draw(Pose({"jawOpen": weight})), LIPS)) for weight in (0, 1, 2)]
    assert sizes[0] < sizes[1] < sizes[2]
    crossed = where(character.draw(Pose(left_eye=(-20, 0), right_eye=(20, 0))), IRIS)
    assert crossed.real.std() < where(plain, IRIS).real.std() - 8
    assert where(character.draw(Pose(yaw=20)), LIPS).mean().real > 270
    assert where(character.draw(Pose(hidden=("Left iris",))), IRIS).real.max() < 256
    assert character.draw() == plain
    with pytest.raises(Refusal, match=r"no blendshape called smile\. It has: jawOpen"):
        character.draw(Pose({"smile": 1}))


def test_a_sweep_pairs_the_sides_and_skips_a_shape_that_cannot_be_seen(opened):
    character = opened(doll())
    considered = character.sweep_poses()
    names = [shot.name for shot in character.distinct(considered)]
    assert {"turned left", "gaze left", "eyeBlinkLeft + eyeBlinkRight", "jawOpen", "cheekPuff"} <= set(names)
    assert "tongueCurl" in {shot.name for shot in considered} - set(names)


@pytest.mark.parametrize("skin", [(225, 180, 150), (75, 50, 40)])
def test_a_sweep_sees_a_shadow_move_on_skin_of_any_tone(opened, skin):
    built, shadow = doll(), [0.75 * level for level in skin]
    built.json["scenes"][0]["nodes"] += [
        built.part("Cheek", "Head", (0.04, 1.57, 0.09), (0.025, 0.025, 0.002), skin),
        built.part("Fold", "Head", (0.04, 1.57, 0.095), (0.005, 0.005, 0.002), shadow, dimple=(3, 3, 1)),
    ]
    character = opened(built)
    assert "dimple" in {shot.name for shot in character.distinct(character.sweep_poses())}


def test_a_sweep_never_adds_up_two_shapes_for_one_movement(opened):
    built, names = doll(), ("mouthSmile", "mouthSmileLeft", "mouthSmileRight", "Jaw_Open")
    lips = built.part("Lips", "Head", (0, 1.55, 0.085), 0.005, LIPS, **dict.fromkeys(names, (2, 1, 1)))
    built.json["scenes"][0]["nodes"].append(lips)
    together = [list(shot.pose.shapes) for shot in opened(built).sweep_poses() if len(shot.pose.shapes) > 2]
    assert together == [["mouthSmileLeft", "mouthSmileRight", "jawOpen"]]


def test_a_zipped_gltf_is_one_character_and_says_which_textures_it_lacks(renderer, plain, tmp_path):
    doll().write_zip(tmp_path / "whole.zip")
    doll().write_zip(tmp_path / "bare.zip", textures=False)
    bare, whole = files_in(tmp_path, [".png"])
    character = renderer.open(whole)
    assert (character.draw(), character.warning, character.note) == (plain, None, None)
    character = renderer.open(bare)
    assert character.missing_textures == ["map 0.png"]
    assert "skin's texture is missing" in character.warning and "state of the file" in character.warning


def test_a_zip_of_several_models_holds_several_characters(renderer, plain, tmp_path):
    with zipfile.ZipFile(tmp_path / "cast.zip", "w") as archive:
        for name in "a.glb", "b.glb":
            archive.write(doll().write(tmp_path / name), name)
    assert [renderer.open(file).draw() for file in files_in(tmp_path / "cast.zip", [".png"])] == [plain] * 2


def test_a_file_can_neither_fetch_an_address_nor_read_its_neighbours(opened, tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    Image.new("RGB", (4, 4), "blue").save(tmp_path / "beside.png")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for uri in (
            f"http://127.0.0.1:{server.server_port}/beside.png",
            "beside.png",
            (tmp_path / "beside.png").as_uri(),
        ):
            glb = doll()
            glb.json["images"] = [{"uri": uri}]
            assert opened(glb).missing_textures == ["beside.png"]
            glb.json["buffers"][0]["uri"] = uri
            with pytest.raises(Refusal, match=r"needs beside\.png\. Put the glTF and its files in one ZIP"):
                opened(glb)
        server.shutdown()
    assert asked == []


def test_damaged_files_and_those_past_a_limit_are_refused_and_the_next_is_drawn(renderer, opened, plain, tmp_path):
    whole = doll().write(tmp_path / "doll.glb").read_bytes()
    for name, content in ("cut.glb", whole[:-999]), ("empty.vrm", b""), ("text.fbx", b"Kaydara FBX Binary  \0" * 9):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(Refusal, match=f"{name} is damaged"):
            renderer.open(tmp_path / name)
    dense, wide, endless, png = doll(), doll(), doll(), io.BytesIO()
    dense.json["accessors"][dense.json["meshes"][0]["primitives"][0]["indices"]]["count"] = 30_000_000
    Image.new("1", (20_000, 9000)).save(png, "PNG")
    wide.json["images"][0]["bufferView"] = wide.view(png.getvalue())
    endless.json["accessors"][0] = {"componentType": 5126, "type": "VEC3", "count": 10**9}
    for glb, words in (dense, "triangles, and the limit is 3,000,000"), (wide, "20000 × 9000"), (endless, "the limit"):
        with pytest.raises(Refusal, match=words):
            opened(glb)
    looped = doll()
    looped.json["nodes"][2]["children"] = [0]
    with pytest.raises(Refusal, match="is damaged"):
        opened(looped)
    assert opened(doll()).draw() == plain


def test_a_download_that_is_not_the_pinned_one_is_refused(monkeypatch, tmp_path):
    def npm(command, cwd, **_):
        (cwd / f"three-{threejs.VERSION}.tgz").write_bytes(b"something else")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("subprocess.run", npm)
    with pytest.raises(Refusal, match="hash differs"):
        threejs.folder()
    assert list((tmp_path / "uvestudy").iterdir()) == []


@pytest.mark.parametrize("name", ["valid_Black_F_1.glb", "vroid.glb"])
def test_a_real_avatar_turned_and_stripped_of_names_is_found_by_looking(renderer, opened, shared, name):
    path = shared / "data/avatars" / name
    named = renderer.open(path).draw()
    (face,) = find_faces(named)
    assert face.landmarks[68, 69].mean(axis=0) == pytest.approx((256, 270), abs=45)
    character = opened(Glb.read(path).without_names().moved(100, (-90, 40, 0)))
    assert (character.found_by, character.has_gaze, apart(character.draw(), named) < 0.5) == ("looking", True, True)


def test_an_fbx_takes_its_textures_from_its_zip(renderer, shared, tmp_path):
    path = shared / "data/avatars/rocketbox_male_03.fbx"
    character = renderer.open(path)
    assert "m004_head_color.tga" in character.missing_textures and "AK_25_JawOpen" in character.shapes
    assert "m004_head" in character.warning
    with zipfile.ZipFile(tmp_path / "man.zip", "w") as archive:
        archive.write(path, "man.fbx")
        for name, colour in ("m004_head_color.tga", "red"), ("M004_body_color.png", "blue"):
            Image.new("RGB", (8, 8), colour).save(tmp_path / name)
            archive.write(tmp_path / name, f"textures/{name}")
    character = renderer.open(tmp_path / "man.zip")
    picture = character.draw()
    assert [np.argmax(picture.getpixel(place)) for place in ((256, 180), (30, 500))] == [0, 2]
    assert character.warning is None and "m004_head_normal.tga" in character.note


def test_a_model_with_no_rig_is_stood_upright_and_one_with_no_face_says_so(opened):
    def statue(*removed):
        glb = doll(iris=0.007).without_meshes(*removed)
        for node in glb.json["nodes"]:
            node.pop("skin", None)
        return glb.without_names()

    character = opened(statue().moved(degrees=(90, 0, 90)))
    irises, lips = (where(character.draw(), colour).mean() for colour in (IRIS, LIPS))
    assert (character.found_by, irises.real, lips.real) == (
        "looking",
        pytest.approx(256, abs=9),
        pytest.approx(256, abs=9),
    )
    assert 180 < irises.imag < 270 < lips.imag
    assert "Turn the view" in opened(statue("Mouth", "Left iris", "Right iris", "Left white", "Right white")).note

import array

import numpy as np
import pytest
from messages import header
from numpy.testing import assert_allclose
from PIL import Image as Picture
from scantrack_msgs.msg import TemplateCost
from sensor_msgs.msg import Image

TUBE = np.ones((10, 20))
TUBE[:, 3:7] = TUBE[:, 13:17] = 0
# The weights of Rec. 709, as the image crate has them.
LUMA = np.array([2126, 7152, 722])


def image(pixels, encoding, padding=0):
    rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)), constant_values=77)
    return Image(
        header=header(123_456_789_012, encoding),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=array.array("B", rows.tobytes()),
    )


def costs_of(grey, template=TUBE):
    return np.abs(grey.reshape(-1, *template.shape) / 255 - template).sum(axis=(1, 2))


@pytest.fixture
def grey():
    """Seven patches, of which 2 and 5 tie for the best."""
    pixels = np.random.default_rng(0).integers(0, 256, (70, 20), np.uint8)
    pixels[20:30] = pixels[50:60] = TUBE * 200
    return pixels


def test_every_encoding_gives_the_oracles_costs(ros, grey):
    answers = ros.listen(TemplateCost, "template_cost")
    ros.start("template_cost_node")
    patches = ros.publisher(Image, "patches")
    rgb, wide = np.stack([grey] * 3, axis=2), grey.astype(np.uint16) * 256 + grey // 2 + 64
    encoded = [("mono8", grey), ("mono16", wide), ("mono16", wide.astype(">u2")), ("rgb8", rgb), ("bgr8", rgb)]
    for encoding, pixels in [*encoded, ("rgba8", np.dstack([rgb, 255 - grey]))]:
        for padding in (0, 3):
            message = image(pixels, encoding, padding)
            answer = ros.ask(patches, message, answers)
            assert_allclose(answer.costs, costs_of(grey), rtol=1e-12)
            assert (answer.header, answer.best, answer.best_cost) == (message.header, 5, answer.costs[5])

    colour = np.random.default_rng(1).integers(0, 256, (30, 20, 3), np.uint8)
    as_rgb = ros.ask(patches, image(colour, "rgb8"), answers).costs
    assert as_rgb == ros.ask(patches, image(colour[:, :, ::-1].copy(), "bgr8"), answers).costs
    assert_allclose(as_rgb, costs_of(colour @ LUMA / LUMA.sum()), atol=0.5)


def test_a_wrong_image_is_named_and_the_node_carries_on(ros, grey, tmp_path):
    template = grey[:7, :5].copy()
    Picture.fromarray(template).save(tmp_path / "template.png")
    answers = ros.listen(TemplateCost, "template_cost")
    node = ros.start("template_cost_node", template=tmp_path / "template.png")
    patches, fitting = ros.publisher(Image, "patches"), grey[:, :5].copy()
    short, narrow = image(fitting, "mono8"), image(fitting, "mono8")
    short.data, narrow.step = short.data[:-1], 4
    wrong = {
        "20 wide and 70 high": image(grey, "mono8"),
        "5 wide and 69 high": image(fitting[:-1], "mono8"),
        '"32FC1"': image(fitting.astype(np.float32), "32FC1"),
        "the data holds 349": short,
        "step is 4": narrow,
        "0×0": Image(encoding="mono8"),
    }
    for cause, message in wrong.items():
        patches.publish(message)
        ros.wait(lambda cause=cause: cause in node.log)
        assert "5 wide" in node.log.splitlines()[-1] and "7 high" in node.log.splitlines()[-1]
    assert_allclose(ros.ask(patches, image(fitting, "mono8"), answers).costs, costs_of(fitting, template / 255))
    assert len(answers) == 1
    assert ros.status("template_cost_node")["rejected"] == str(len(wrong))

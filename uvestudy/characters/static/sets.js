// Series of poses: the sweep of a rig, a turntable and a graded shape. Each item is {name, pose, levels}.
// `view` is the pose that they start from, which holds the user's turn and hidden meshes.

// Left and right are the picture's. A smaller turn hides an eye that stays behind, and a larger spoils a cartoon's eyes.
const GAZE = { left: [-20, 0], right: [20, 0], up: [0, 12], down: [0, -12] };
const TURNS = { "turned left": { yaw: -25 }, "turned right": { yaw: 25 }, "from below": { pitch: 15 } };
// Shapes that animation plays together: a toothy smile, a full smile and surprise.
const TOGETHER = [
  [/mouth_?smile/i, /jaw_?open/i],
  [/mouth_?smile/i, /cheek_?squint/i],
  [/brow_?inner_?up/i, /eye_?wide/i],
];
const SMALL = 128;
// Two pictures look alike unless this many of the small pictures' pixels differ by this share of their brightness.
// A fixed number of levels would skip more shapes the darker the skin is. Below `black`, a share is only rounding.
const CLEAR = { pixels: 14, share: 0.15, black: 24 };

/** A left shape's name with its side turned to the right, in the usual spellings. */
const rightOf = (name) =>
  name
    .replace(/Left/g, "Right")
    .replace(/left/g, "right")
    .replace(/(^|[_.\s])l(?=$|[_.\s])/, "$1r")
    .replace(/(^|[_.\s]|(?<=[a-z]))L(?=$|[_.\s])|^L(?=[A-Za-z])/, "$1R");
// Rocketbox numbers its shapes, as in "AK_09_EyeBlinkLeft" and "AK_10_EyeBlinkRight".
const unnumbered = (name) => name.replace(/_\d+_/, "_");

function pairs(names) {
  return names.flatMap((name) => {
    // A jaw cannot go both ways at once. Eyes that both look in are crossed, and the gaze is swept apart.
    if (/^([A-Z]+_\d+_)?(mouth|jaw|tongue)_?left$|^Ljaw|tongue|look|turn|left_left/i.test(name)) return [];
    const right = names.find((other) => other !== name && unnumbered(other) === unnumbered(rightOf(name)));
    return right ? [[name, right]] : [];
  });
}

/** A rig may have several shapes for one movement, which would add up. So each is played by one pair, or one shape. */
function combinations(players) {
  const groups = TOGETHER.map((patterns) => patterns.map((pattern) => players.find(([name]) => pattern.test(name))));
  return groups.filter((group) => group.every(Boolean)).map((group) => group.flat());
}

/** Every pose that a sweep considers: views, gaze, shapes in their usual pairs, and each shape alone. */
export function sweepPoses(stage, view = {}) {
  const names = [...stage.shapes.keys()];
  const [paired, alone] = [pairs(names), names.map((name) => [name])];
  const item = (name, pose) => ({ name, pose: { ...view, ...pose }, levels: {} });
  const turn = ([name, { yaw = 0, pitch = 0 }]) =>
    item(name, { yaw: (view.yaw ?? 0) + yaw, pitch: (view.pitch ?? 0) + pitch });
  const gaze = ([way, angles]) => item(`gaze ${way}`, { left_eye: angles, right_eye: angles });
  const shapes = (group) =>
    item(group.join(" + "), { shapes: { ...view.shapes, ...Object.fromEntries(group.map((name) => [name, 1])) } });
  return [
    ...Object.entries(TURNS).map(turn),
    ...(stage.eyes.length ? Object.entries(GAZE).map(gaze) : []),
    ...[...paired, ...combinations([...paired, ...alone]), ...alone].map(shapes),
  ];
}

/** Gives a function that says whether a pose looks unlike the rest pose, and unlike every pose that it has passed. */
export function novelty(stage, view = {}) {
  const small = new OffscreenCanvas(SMALL, SMALL).getContext("2d", { willReadFrequently: true });
  const pixels = (pose) => {
    small.drawImage(stage.draw(pose, SMALL), 0, 0);
    return small.getImageData(0, 0, SMALL, SMALL).data;
  };
  const seen = [pixels(view)];
  return (pose) => {
    const picture = pixels(pose);
    return seen.every((other) => differ(picture, other)) && seen.push(picture) > 0;
  };
}

function differ(first, second) {
  let count = 0;
  for (let at = 0; at < first.length && count < CLEAR.pixels; at += 4) {
    let [gap, brightness] = [0, CLEAR.black];
    for (let channel = at; channel < at + 3; channel++) {
      gap = Math.max(gap, Math.abs(first[channel] - second[channel]));
      brightness = Math.max(brightness, first[channel], second[channel]);
    }
    if (gap >= CLEAR.share * brightness) count++;
  }
  return count === CLEAR.pixels;
}

const evenly = (steps, from, to) =>
  Array.from({ length: steps }, (_, step) => from + ((to - from) * step) / (steps - 1));

/** From one profile to the other. */
export const turntable = (view, steps) =>
  evenly(steps, -90, 90).map((yaw) => ({
    name: `turned ${Math.round(yaw)}°`,
    pose: { ...view, yaw: (view.yaw ?? 0) + yaw },
    levels: { yaw },
  }));

/** The pose with its strongest blendshapes held to ever lower limits. Each is named by what to do. */
export function eased(view) {
  const shapes = Object.entries(view.shapes ?? {});
  const most = Math.min(Math.max(0, ...shapes.map(([, weight]) => weight)), 1);
  return [1, 0.7, 0.4].flatMap((share) => {
    const limit = Number((share * most).toFixed(2));
    const over = shapes.filter(([, weight]) => weight > limit + 0.01).map(([name]) => name);
    const pose = {
      ...view,
      shapes: Object.fromEntries(shapes.map(([name, weight]) => [name, Math.min(weight, limit)])),
    };
    return over.length ? [{ name: `Limit ${over.join(" and ")} to ${limit}.`, pose, levels: { limit } }] : [];
  });
}

/** From the rest pose to the shapes of `view`, in equal steps. */
export function graded(view, steps) {
  const shapes = Object.entries(view.shapes);
  return evenly(steps, 0, 1).map((share) => ({
    name: `${shapes.map(([name]) => name).join(" + ")} at ${Math.round(100 * share)}%`,
    pose: { ...view, shapes: Object.fromEntries(shapes.map(([name, weight]) => [name, share * weight])) },
    levels: { weight: share * Math.max(...shapes.map(([, weight]) => weight)) },
  }));
}

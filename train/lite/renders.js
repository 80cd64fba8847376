// Restyles, relights and breaks an open character, for renders.py. Stage space has the head's centre at the origin.
//
// This file is one function. It prepares the stage, and leaves `stage.change`, which sets everything anew each time.
(stage, roles) => {
  const { THREE } = stage;
  const eyes = stage.eyes.map((eye) => ({ eye, rest: eye.rest.clone() }));
  const places = eyes.map(({ rest }) => new THREE.Vector3().setFromMatrixPosition(rest));
  const roleOf = (name) => Object.keys(roles).find((key) => new RegExp(roles[key]).test(name)) ?? "other";
  const teeth = new THREE.Box3();
  for (const [name, mesh] of stage.meshes) {
    const { geometry } = mesh;
    const points = Array.from({ length: geometry.attributes.position.count }, (_, index) =>
      mesh.getVertexPosition(index, new THREE.Vector3()).applyMatrix4(mesh.matrixWorld),
    );
    geometry.setAttribute("restPlace", new THREE.BufferGeometry().setFromPoints(points).attributes.position);
    if (roleOf(name) === "teeth") for (const point of points) teeth.expandByPoint(point);
    // No picture shows the legs, and they take long to draw.
    if (geometry.index && !geometry.groups.length) {
      const corners = geometry.index.array;
      geometry.setIndex([...corners.filter((_, index) => points[corners[index - (index % 3)]].y > -1.9)]);
    }
  }
  const shared = {
    mouth: { value: teeth.getCenter(new THREE.Vector3()).setZ(teeth.isEmpty() ? 0 : teeth.max.z) },
    eyeA: { value: places[0] ?? new THREE.Vector3(-0.09, 0, 0.2) },
    eyeB: { value: places[1] ?? new THREE.Vector3(0.09, 0, 0.2) },
  };

  const VERTEX = `
    uniform vec3 eyeA, eyeB, mouth, shift, proportions, features;
    uniform vec4 tear, tearAt, corners;
    attribute vec3 restPlace;
    varying vec3 place, rest;
    vec3 noise(vec3 p) { return fract(sin(p * mat3(127.1, 311.7, 74.7, 269.5, 183.3, 246.1, 113.5, 271.9, 124.6)) * 4375.85); }
    vec3 changed(vec3 p, inout vec3 facing) {
      float unit = distance(eyeA, eyeB);
      vec3 middle = (eyeA + eyeB) / 2.0;
      p += shift * unit;
      float side = sign(restPlace.x - mouth.x);
      vec3 fromCorner = (restPlace - mouth) / unit - vec3(side * 0.4, 0.0, -0.12);
      float pulled = exp(-dot(fromCorner, fromCorner) / (corners.w * corners.w));
      vec3 pull = corners.xyz * vec3(side, 1.0, -1.0) * smoothstep(0.0, 0.3, abs(restPlace.x - mouth.x) / unit);
      p += pull * pulled * unit;
      // The folds beside a pulled corner catch the light.
      vec3 slope = mat3(viewMatrix) * (-2.0 * pulled * fromCorner / (corners.w * corners.w));
      pull = mat3(viewMatrix) * pull;
      facing = facing * max(1.0 + dot(pull, slope), 0.1) - slope * dot(pull, facing);
      vec2 fromLips = (p.xy - mouth.xy) / unit, fromNose = fromLips - vec2(0.0, 0.45);
      p.xy -= unit * features.y * fromLips * exp(-dot(fromLips, fromLips) / 0.45);
      p.xy -= unit * features.z * fromNose * exp(-dot(fromNose, fromNose) / 0.14);
      float reach = distance(p.xy, middle.xy + tearAt.xy * unit) / (tearAt.z * unit);
      vec3 random = noise(floor(p / unit * tear.w));
      vec3 away = (random - vec3(0.5, 0.5, 0.1)) * unit;
      if (reach < 1.0 && p.z > middle.z - unit) {
        p += away * (tear.x * step(0.88, fract(random.x * 17.0)) + tear.y);
        p += tear.z * unit * vec3(cos(tearAt.w), sin(tearAt.w), 0.5);
      }
      vec2 fromA = p.xy - eyeA.xy, fromB = p.xy - eyeB.xy;
      float near = 0.2 * unit * unit;
      p.xy += (proportions.y + vec2(0.0, features.x)) * (fromA * exp(-dot(fromA, fromA) / near) + fromB * exp(-dot(fromB, fromB) / near));
      float below = clamp((middle.y - p.y) / unit, 0.0, 2.2);
      p.y += proportions.z * unit * below * below / 4.0;
      p.x *= proportions.x * (1.0 - proportions.z * below / 4.0);
      return p;
    }`;
  const FRAGMENT = `
    uniform vec4 flatColour, patchColour, uvChange, paint, iris, lines;
    uniform vec3 eyeA, eyeB, mouth, seam;
    uniform float tone, blur, unlit, outline;
    varying vec3 place, rest;
    float within(float size, float reach) { return size > 0.0 ? 1.0 - smoothstep(0.85 * size, size, reach) : 0.0; }
    // A face as a stylised character's is drawn: plain skin, lines for the lashes and brows, and a large bright iris.
    vec3 drawn(vec3 colour) {
      float unit = distance(eyeA, eyeB);
      vec2 at = rest.xy + 1.3 * uvChange.zw;
      vec2 eye = (at - (distance(at, eyeA.xy) < distance(at, eyeB.xy) ? eyeA.xy : eyeB.xy)) / unit;
      vec2 lips = (at - mouth.xy) / unit;
      float outwards = eye.x * sign(at.x - mouth.x);
      float onFace = 1.0 - smoothstep(1.7, 2.1, length((lips - vec2(0.0, 0.1)) * vec2(1.2, 1.0)));
      colour = mix(colour, paint.rgb, paint.a * onFace);
      float lash = eye.y - 0.075 + 1.3 * eye.x * eye.x - 0.08 * outwards, brow = eye.y - lines.z + 0.7 * eye.x * eye.x;
      float ink = within(lines.x, abs(lash)) * within(0.27, abs(outwards - 0.03));
      ink = max(ink, 0.8 * within(lines.y * (0.8 - outwards), abs(brow)) * within(0.33, abs(outwards - 0.03)));
      colour = mix(colour, vec3(0.02, 0.01, 0.01), ink);
      if (iris.a == 0.0) return colour;
      float reach = length(eye) / iris.a;
      vec3 shaded = iris.rgb * (1.0 - 0.8 * eye.y / iris.a) * (1.0 - 0.8 * smoothstep(0.7, 0.95, reach));
      colour = mix(vec3(0.85), shaded, within(1.0, reach));
      return mix(colour * (1.0 - within(0.45, reach)), vec3(1.0), within(lines.w, length(eye / iris.a - 0.3)));
    }`;
  const COLOUR = `
    #ifdef USE_MAP
      diffuseColor *= texture2D(map, vMapUv * uvChange.xy + uvChange.zw, blur);
    #endif
    diffuseColor.rgb = drawn(diffuseColor.rgb);
    diffuseColor.rgb *= pow(dot(diffuseColor.rgb, vec3(0.3, 0.6, 0.1)) + 0.001, tone - 1.0);
    diffuseColor.rgb = mix(diffuseColor.rgb, flatColour.rgb, flatColour.a);
    float beyond = step(seam.z, dot(place.xy, seam.xy)) * patchColour.a;
    diffuseColor.rgb *= mix(vec3(1.0), patchColour.rgb, beyond);`;
  const CEL = `
    float lit = dot(outgoingLight, vec3(1.0)) / (dot(diffuseColor.rgb, vec3(1.0)) + 0.001);
    outgoingLight = mix(outgoingLight, diffuseColor.rgb * (0.75 + 0.35 * smoothstep(0.7, 0.76, lit)), unlit);
    outgoingLight *= 1.0 - 0.85 * within(outline, abs(nonPerturbedNormal.z));
    #include <opaque_fragment>`;

  const UNCHANGED = {
    shift: [0, 0, 0],
    proportions: [1, 0, 0],
    features: [0, 0, 0],
    corners: [0, 0, 0, 1],
    paint: [0, 0, 0, 0],
    iris: [0, 0, 0, 0],
    lines: [0, 0, 0, 0],
    outline: 0,
    tear: [0, 0, 0, 1],
    tearAt: [0, 0, 1, 0],
    flatColour: [0, 0, 0, 0],
    patchColour: [1, 1, 1, 0],
    seam: [0, 0, 0],
    uvChange: [1, 1, 0, 0],
    tone: 1,
    blur: 0,
    unlit: 0,
  };

  const parts = [];
  for (const [name, mesh] of stage.meshes) {
    const role = roleOf(name);
    const materials = [mesh.material].flat().map((original) => {
      const material = original.clone();
      const uniforms = Object.fromEntries(Object.entries(UNCHANGED).map(([key, value]) => [key, { value }]));
      material.onBeforeCompile = (shader) => {
        Object.assign(shader.uniforms, shared, uniforms);
        shader.vertexShader = `${VERTEX}\n${shader.vertexShader}`.replace(
          "#include <project_vertex>",
          `#include <project_vertex>
           rest = restPlace;
           place = changed((modelMatrix * vec4(transformed, 1.0)).xyz, vNormal);
           gl_Position = projectionMatrix * viewMatrix * vec4(place, 1.0);`,
        );
        shader.fragmentShader = `${FRAGMENT}\n${shader.fragmentShader}`
          .replace("#include <map_fragment>", COLOUR)
          .replace("#include <opaque_fragment>", CEL);
      };
      parts.push({ role, mesh, material, original, uniforms });
      return material;
    });
    mesh.material = Array.isArray(mesh.material) ? materials : materials[0];
  }

  const lens = { ...stage.lens };
  const background = stage.scene.background;
  const lights = Object.entries(stage.lights).map(([name, light]) => ({ name, light, usual: light.clone() }));

  /** A smooth backdrop through a square grid of colours. */
  function backdrop(colours) {
    const side = Math.sqrt(colours.length);
    const texture = new THREE.DataTexture(new Uint8Array(colours.flatMap((colour) => [...colour, 255])), side, side);
    return Object.assign(texture, { magFilter: THREE.LinearFilter, colorSpace: "srgb", needsUpdate: true });
  }

  stage.change = (changes) => {
    for (const { role, mesh, material, original, uniforms } of parts) {
      const own = { ...changes.all, ...changes[role] };
      for (const [key, uniform] of Object.entries(uniforms)) uniform.value = own[key] ?? UNCHANGED[key];
      mesh.visible = !own.hidden;
      const side = own.oneSided ? THREE.FrontSide : original.side;
      if (material.side !== side) Object.assign(material, { side, needsUpdate: true });
      material.roughness = own.roughness ?? original.roughness;
      material.metalness = own.metalness ?? original.metalness;
      material.normalScale?.copy(original.normalScale).multiplyScalar(own.relief ?? 1);
    }
    const { size = 1, forward = 0 } = changes.eyeballs ?? {};
    for (const { eye, rest } of eyes) {
      eye.rest.copy(rest).scale(new THREE.Vector3(size, size, size));
      eye.rest.elements[14] += forward * places[0].distanceTo(places[1]);
    }
    for (const { name, light, usual } of lights) {
      const { gain = 1, colour = [1, 1, 1], position = usual.position.toArray() } = changes[name] ?? {};
      light.intensity = usual.intensity * gain;
      light.color.setRGB(...colour);
      light.position.set(...position);
    }
    Object.assign(stage.lens, lens, changes.lens);
    stage.scene.background = changes.backdrop ? backdrop(changes.backdrop.colours) : background;
  };
};

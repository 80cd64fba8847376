// Loads a component's styles and script, and hands the script its element.

function stylesheet(href) {
  return new Promise((resolve) => {
    const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href });
    link.onload = link.onerror = resolve;
    document.head.append(link);
  });
}

export async function start(element, module, ...stylesheets) {
  const [script] = await Promise.all([import(module), ...stylesheets.map(stylesheet)]);
  await script.default(element.firstElementChild ?? element);
}

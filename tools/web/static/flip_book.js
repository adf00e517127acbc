// An explorer without a kernel. Each control has stored pages, drawn with the others at their
// start, so moving one control puts the others back.

function control(name, pages) {
  const label = document.createElement("label");
  const slider = Object.assign(document.createElement("input"), { type: "range" });
  const value = document.createElement("span");
  slider.max = pages.length - 1;
  label.append(name.replaceAll("_", " "), slider, value);
  return { label, slider, value };
}

function openBook(element) {
  const picture = Object.assign(new Image(), { alt: "The figure at the chosen setting" });
  const chapters = Object.entries(JSON.parse(element.dataset.book)).map(([name, chapter]) => ({
    ...chapter,
    ...control(name, chapter.pages),
  }));

  function turnTo(chosen, page) {
    for (const chapter of chapters) {
      const shown = chapter === chosen ? page : chapter.start;
      chapter.slider.value = shown;
      chapter.value.textContent = chapter.pages[shown][0];
    }
    picture.src = `${element.dataset.folder}/${chosen.pages[page][1]}`;
  }

  for (const chapter of chapters) {
    chapter.slider.addEventListener("input", () => turnTo(chapter, chapter.slider.valueAsNumber));
  }
  element.append(...chapters.map((chapter) => chapter.label), picture);
  turnTo(chapters[0], chapters[0].start);
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".flip-book").forEach(openBook);
});

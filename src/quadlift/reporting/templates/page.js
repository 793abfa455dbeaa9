for (const film of document.querySelectorAll(".film")) {
  const frames = film.querySelectorAll(".frame");
  const [button, slider, output] = film.querySelector(".controls").children;
  let timer = null;

  const show = () => {
    frames.forEach((frame, index) => (frame.hidden = index !== slider.valueAsNumber));
    output.textContent = frames[slider.valueAsNumber].dataset.label;
  };
  const step = () => {
    slider.value = (slider.valueAsNumber + 1) % frames.length;
    show();
  };
  const play = (on) => {
    clearInterval(timer);
    timer = on ? setInterval(step, 150) : null;
    button.textContent = on ? "Pause" : "Play";
  };

  button.addEventListener("click", () => play(timer === null));
  slider.addEventListener("input", () => {
    play(false);
    show();
  });
  show();
}

for (const film of document.querySelectorAll(".film")) {
  const [button, slider, output] = film.querySelector(".controls").children;
  const reels = [...film.querySelectorAll(".reel")].map((reel) => reel.querySelectorAll("img"));
  const series = [...reels, [...output.children]];
  let timer = null;

  const show = () => {
    for (const frames of series) frames.forEach((frame, index) => (frame.hidden = index !== slider.valueAsNumber));
  };
  const step = () => {
    slider.value = (slider.valueAsNumber + 1) % output.children.length;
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

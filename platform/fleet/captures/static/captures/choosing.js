// Ticking clips: one box ticks them all, and a decision needs at least one.

const form = document.getElementById("clips");
if (form) {
  const all = document.getElementById("choose-all");
  const boxes = [...form.querySelectorAll("[name=run]")];
  const show = () => {
    const count = boxes.filter((box) => box.checked).length;
    all.checked = count === boxes.length;
    all.indeterminate = count > 0 && !all.checked;
    for (const button of form.querySelectorAll("[name=decision]")) button.disabled = !count;
  };
  all.addEventListener("change", () => {
    for (const box of boxes) box.checked = all.checked;
  });
  form.addEventListener("change", show);
  show();
}

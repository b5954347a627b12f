// A double click presses a button once. By the second click, another button may lie under the pointer: Cancel in
// place of Again, or the next painting's Delete.
window.pressOnce ??= (event) => event.detail > 1 && event.target.closest(".stButton button") && event.stopPropagation();
addEventListener("click", window.pressOnce, { capture: true });

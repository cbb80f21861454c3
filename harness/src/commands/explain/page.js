function widen(flame) {
    document.querySelectorAll('.widened').forEach(other => other.classList.remove('widened'));
    for (; flame; flame = flame.parentElement.closest('.flame')) flame.classList.add('widened');
}

// Marks the rows of a line, and brings the first of them into view at each other stage.
function choose(row) {
    const selector = `[data-line="${row.dataset.line}"]`;
    document.querySelectorAll('.chosen').forEach(other => other.classList.remove('chosen'));
    document.querySelectorAll(selector).forEach(other => other.classList.add('chosen'));
    const region = row.closest('details') ?? document.querySelector(`details:has(${selector})`);
    if (!region) return;
    region.open = true;
    for (const stage of region.querySelectorAll('pre')) {
        const first = stage.querySelector(selector);
        if (first && !stage.contains(row)) stage.scrollTop = first.offsetTop - stage.clientHeight / 3;
    }
    if (!region.contains(row)) region.scrollIntoView();
}

document.addEventListener('click', ({ target }) => {
    if (target.matches('.flame > button')) widen(target.parentElement);
    else if (target.closest('[data-line]')) choose(target.closest('[data-line]'));
});

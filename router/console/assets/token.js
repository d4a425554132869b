// The token lasts as long as the tab, and goes nowhere but into the Authorization header.

const key = "bloomery-token";

/** Fires `needed` when the server asks for a token, or for another one. */
export const tokenEvents = new EventTarget();

export const currentToken = () => sessionStorage.getItem(key);

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(key, token);

export const forgetToken = () => sessionStorage.removeItem(key);
